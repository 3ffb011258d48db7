// The page of `uroce traffic`.
'use strict';

const runs = data.variants.length > 0 ? data.variants : [data];

function verdictBadge() {
  if (data.ok) return badge('good', data.thresholds.length > 0 ? 'Passed' : 'Completed');
  const hasFailed = data.error !== null || !data.partial;
  return [hasFailed && badge('bad', 'Failed'), data.partial && badge('caution', 'Partial')];
}

function heading() {
  const measured = `Measured on ${data.medium}${data.medium === 'local processes' ? ': no NIC or wire' : ''}`;
  const medium = data.simulated ? 'Simulated in virtual time: no real NIC, switch or wire' : measured;
  const size = `${countOf(runs[0].hosts.length, 'host')} · ${countOf(runs[0].flows.length, 'flow')}`;
  return element('header',
    element('div.row', element('h1', data.scenario.split('/').at(-1)), verdictBadge(),
            data.simulated && badge('accent', 'Simulated')),
    data.description !== '' && element('p', data.description),
    element('p.faint', `${medium} · ${size} · seed ${data.seed} · uroce ${data.version}`));
}

/** A message that several runs share is given once. */
function noticesOf(tone, messagesOf) {
  const where = new Map();
  for (const run of runs)
    for (const message of messagesOf(run)) where.set(message, [...where.get(message) ?? [], run.name]);
  const notices = [...where].map(([message, names]) =>
    notice(tone, names.length === runs.length ? message : `${message} [${names.join('; ')}]`));
  return [notices.slice(0, 5),
          notices.length > 5 && element('details', element('summary', `${notices.length - 5} more`), notices.slice(5))];
}

function allNotices() {
  return [
    data.partial && notice('caution', 'Partial: this is what was measured until the run was cut short.'),
    noticesOf('bad', run => (run.error === null ? [] : [run.error])),
    noticesOf('bad', run => run.hosts.filter(host => !host.reported).map(host => `${host.name} gave no result`)),
    noticesOf('bad', run => (run.preflight_passed === false ? ['The preflight has findings: see its table'] : [])),
    noticesOf('caution', run => run.remarks.map(remark => remark.message)),
    data.unchecked_thresholds.map(origin =>
      notice('caution', `The threshold at ${origin} was not checked, because no run is its subject`)),
  ];
}

function runDetails(run) {
  return [
    tiles([
      ['Goodput', shownRate(run.goodput_gbps)], ['Latency p50', shownTime(run.latency_us.p50)],
      ['Latency p99', shownTime(run.latency_us.p99)], ['Busiest link', shownShare(run.utilisation)],
      ['Fairness', run.fairness], ['Retransmitted', run.retransmitted_packets], ['Dropped', run.dropped_packets],
      ['Pause frames', run.pause_frames],
    ]),
    runCharts(run),
    runTables(run),
    element('div.grid',
      card('Settings', 'The scenario as it applied to this run', facts(settingsIn(run.settings, ''))),
      card('About this run', '', facts([
        ['Scenario', data.scenario], ['Medium', run.medium], ['Length', shownTime(run.elapsed_us)],
        ['Warm-up, left out of rates and latencies', shownTime(run.warmup_us)], ['Data', dataVerdict(run.verified)],
        ['Seed', String(run.seed)], ['CPU seconds', run.cpu_seconds], ['Machine', data.machine],
        ['uroce', data.version], ['Report format', data.format_version],
      ]))),
  ];
}

function severalRuns() {
  const details = element('div');
  const choice = menu('Run', runs.map(run => run.name), index => fill(details, runDetails(runs[index])));
  return [element('h2', `${runs.length} runs side by side`), runsCard(runs), comparisonCharts(runs),
          element('h2.row', 'One run in detail', choice), details];
}

showPage(heading(), allNotices(), thresholdsCard(data), runs.length > 1 ? severalRuns() : runDetails(runs[0]));
