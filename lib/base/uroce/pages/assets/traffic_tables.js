// The tables of a scenario's report.
'use strict';

const verdictOf = passed => element(passed ? 'span.good' : 'span.bad', passed ? 'passed' : 'FAILED');
const dataVerdict = verified => (verified === false ? element('span.bad', 'WRONG') : verified ? 'right' : 'unchecked');
const orBlank = value => value ?? '';

const speedColumns = [
  ['Gb/s', 'goodput_gbps'], ['Messages/s', 'messages_per_second'], ['p50 µs', 'latency_us.p50'],
  ['p99 µs', 'latency_us.p99'], ['p99.9 µs', 'latency_us.p999'],
];
const flowColumns = [
  ...speedColumns, ['Done p99 µs', 'completion_time_us.p99'], ['Jitter µs', 'jitter_us'],
  ['Resent', 'retransmitted_packets'], ['NAKs', 'naks'], ['CNPs', 'cnps'], ['Paused µs', 'paused_us'],
  ['Data', 'verified', dataVerdict],
];

function tableCard(title, caption, columns, rows) {
  return rows?.length > 0 && card(title, caption, table(columns, rows));
}

function thresholdsCard(report) {
  const figureOf = ({metric, each, flow}) =>
    `${metric}${each ? ' of each flow' : ''}${flow === null ? '' : ` of ${flow}`}`;
  const runOf = ({variant, relative_to: other}) => (other === null ? variant : `${variant} ÷ ${other}`);
  const exactly = bound => String(orBlank(bound));
  const failuresFirst = [...report.thresholds].sort((one, other) => one.passed - other.passed);
  return tableCard('Thresholds', '', [
    ['Verdict', threshold => String(threshold.passed), (_, threshold) => verdictOf(threshold.passed)],
    ['Figure', figureOf], ...(report.variants.length > 0 ? [['Run', runOf]] : []),
    ['Value', 'value', value => value?.toLocaleString('en', {maximumSignificantDigits: 9})],
    ['At least', 'min', exactly], ['At most', 'max', exactly], ['Set at', 'origin'],
  ], failuresFirst);
}

function runsCard(runs) {
  const stateOf = run => (run.error !== null ? ' (failed)' : run.partial ? ' (partial)' : '');
  return tableCard('Totals', '', [
    ['Run', run => run.name + stateOf(run)], ...speedColumns, ['Utilisation', 'utilisation', shownShare],
    ['Fairness', 'fairness'], ['Resent', 'retransmitted_packets'], ['Dropped', 'dropped_packets'],
    ['Pauses', 'pause_frames'], ['CNPs', 'cnps'], ['Peak queue', 'peak_queue_bytes', shownBytes],
  ], runs);
}

function preflightCard(paths) {
  const findingsFirst = [...paths].sort((one, other) => (one.finding === null) - (other.finding === null));
  return tableCard('Preflight', 'What each path does to the packets', [
    ['From', 'from'], ['To', 'to'], ['DSCP sent', 'dscp_sent'], ['DSCP received', 'dscp_received'],
    ['ECN sent', 'ecn_sent'], ['ECN received', 'ecn_received'], ['MTU sent', 'mtu_sent'],
    ['MTU received', 'mtu_received'],
    ['Finding', path => path.finding ?? 'none', (text, path) => (path.finding ? element('span.bad', text) : text)],
  ], findingsFirst);
}

function diagnosisCards(run) {
  const linkLabel = link => `${link.from} → ${link.to}`;
  const pausesOf = victim => victim.pauses.map(pause => `${linkLabel(pause)} (${shownTime(pause.paused_us)})`).join(', ');
  const amountOf = ({held_up_by: rank}) =>
    (rank.cause === 'late_start' ? `started ${shownTime(rank.late_by_us)} late` : `WRITEs ${shown(rank.times_slower)} times slower`);
  return [
    tableCard('Victims of pauses', `${countOf(run.victim_flows, 'flow')} had to wait because of a port that others filled`, [
      ['Name', 'name'], ['Hosts', flowLabel], ['Cause', 'cause'], ['Congested port', victim => linkLabel(victim.congested_port)],
      ['Chain of pauses', pausesOf],
    ], run.victims),
    tableCard('ECMP collisions', 'Links that hashing gave more than their share, and where a queue grew', [
      ['Link', linkLabel], ['QPs', 'qps'], ['Times an even share', 'times_even_share'],
      ['Flows', collision => collision.flows.map(flowLabel).join(', ')],
    ], run.collisions),
    tableCard('Ranks that held a collective up', '', [
      ['Name', 'name'], ['Host', 'held_up_by.host'], ['Rank', 'held_up_by.rank'], ['How', amountOf],
    ], run.groups.filter(group => group.held_up_by)),
  ];
}

function runTables(run) {
  const ofKind = kind => run.groups.filter(group => group.kind === kind);
  const errors = run.flows.some(flow => flow.error !== null) ? [['Error', 'error', orBlank]] : [];
  const machines = run.simulated ? [] :
    [['Busy', 'busy_share', shownShare], ['CPU s', 'cpu_seconds'], ['Machine', 'machine']];
  return [
    diagnosisCards(run),
    tableCard('Aimed faults', '', [
      ['Flow', 'flow'], ['Hosts', flowLabel], ['QP', 'qp'], ['Packet', 'packet'], ['Transmission', 'transmission'],
      ['Action', 'action'], ['Applied', 'applied'], ['Reaction', 'reaction'],
    ], run.faults),
    preflightCard(run.preflight ?? []),
    tableCard('Collectives', '', [
      ['Name', 'name'], ['Operation', 'settings.operation'], ['Algorithm', 'settings.algorithm'],
      ['Ranks', 'settings.ranks'], ['Size', 'settings.size', shownBytes], ['Iterations', 'iterations'],
      ['Time µs', 'iteration_us'], ['algbw GB/s', 'algorithm_gbytes_per_second'],
      ['busbw GB/s', 'bus_gbytes_per_second'], ['Finished at µs', 'finished_us'],
    ], ofKind('collective')),
    tableCard('Storage', '', [['Name', 'name'], ['IOPS', 'iops'], ...speedColumns.slice(2)], ofKind('storage')),
    tableCard('Tables of flows', '',
              [['Name', 'name'], ['Flows', 'flow_count'], ['Fairness', 'fairness'], ...flowColumns],
              run.groups.length < run.flows.length ? run.groups : []),
    tableCard('Flows', 'A click on a heading sorts. "Done" is the time of a burst, a counted flow or an iteration',
              [['Name', 'name'], ['From', 'source'], ['To', 'destination'], ...flowColumns, ...errors], run.flows),
    tableCard('Links', 'Each direction, with the deepest queues first', [
      ['From', 'from'], ['To', 'to'], ['Rate', 'rate_gbps', shownRate], ['Utilisation', 'utilisation', shownShare],
      ['Peak queue', 'peak_queue_bytes', shownBytes], ['ECN marks', 'ecn_marks'], ['Dropped', 'dropped_packets'],
      ['Trimmed', 'trimmed_packets'],
      ['Pauses sent', 'pause_frames'], ['Paused µs', 'paused_us'], ['Watchdog events', 'watchdog_events'],
    ], [...run.links].sort((one, other) => other.peak_queue_bytes - one.peak_queue_bytes)),
    tableCard('Drops by cause', '', [['Cause', '0'], ['Packets', '1']],
              Object.entries(run.drops ?? {}).filter(([, count]) => count > 0)),
    tableCard('Hosts', '', [
      ['Name', 'name'], ['Reported', 'reported'], ['Utilisation', 'utilisation', shownShare],
      ['Packets sent', 'counters.tx_packets'], ['Packets received', 'counters.rx_packets'], ...machines,
    ], run.hosts),
  ];
}

/** Pairs of a key such as "fabric.pfc.xoff" and its value, as it was written. */
function settingsIn(value, key) {
  const isTable = item => typeof item === 'object' && item !== null;
  if (!isTable(value)) return [[key, String(value)]];
  if (Array.isArray(value) && !value.some(isTable)) return [[key, value.join(', ')]];
  return Object.entries(value).flatMap(([name, item]) => settingsIn(item, key === '' ? name : `${key}.${name}`));
}
