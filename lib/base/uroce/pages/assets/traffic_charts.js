// The charts of a scenario's runs.
'use strict';

const mostLines = colours.length;
const totalLine = {label: 'total', colour: '#1c2430'};
const flowLabel = flow => `${flow.source} → ${flow.destination}`;
const countOf = (count, noun) => `${shown(count)} ${noun}${count === 1 ? '' : 's'}`;

/** A point in the middle of each `step` intervals, with their mean. */
function overTime(run, values, {scale = 1, step = 1} = {}) {
  const startOf = bin => Math.min(bin * run.series.interval_us, run.elapsed_us);
  const points = [];
  for (let first = 0; first < values?.length; first += step) {
    const bins = values.slice(first, first + step);
    const from = startOf(first), until = startOf(first + step);
    const area = bins.map((value, bin) => value * (startOf(first + bin + 1) - startOf(first + bin))).reduce(sum);
    points.push({x: (from + until) / 2, y: bins.includes(null) ? null : scale * area / (until - from)});
  }
  return points;
}

/** An interval with only a few messages shows their rhythm and not their rate. */
function steadyStep(run, subject) {
  const messagesWanted = 40, fewestPoints = 20;
  const messagesPerBin = subject.messages_per_second * run.series.interval_us / 1e6;
  const step = Math.min(Math.ceil(messagesWanted / messagesPerBin), run.series.goodput_gbps.length / fewestPoints);
  return messagesPerBin > 0 ? Math.max(1, Math.floor(step)) : 1;
}

function timeChart(runs, series, unit, ifEmpty) {
  const max = Math.max(...runs.map(run => run.elapsed_us));
  return chart('line', series, axis('', {format: shownTime, max}), axis(unit), ifEmpty);
}

function latencyChart(series) {
  const lines = series.map(([line, subject]) =>
    ({...line, data: subject.latency_distribution.map(([x, share]) => ({x, y: 100 * share}))}));
  const times = lines.flatMap(line => line.data.map(point => point.x));
  const log = Math.min(...times) > 0 && Math.max(...times) > 10 * Math.min(...times);
  return chart('line', lines, axis('', {format: shownTime, log}), axis('% of messages', {max: 100}),
               'not known: no message completed');
}

/** With a deeper queue, a slowdown mostly measures the wait behind the flow's own messages. */
const hasSlowdown = run => run.groups.some(group => group.slowdown_by_size?.length > 0 && group.settings.depth === 1);

/** Each of `lines` is a label, a run or table, and a percentile. */
function slowdownChart(lines) {
  const series = lines.map(([label, subject, key]) =>
    ({label, data: subject.slowdown_by_size.map(bin => ({x: Math.max(1, bin.up_to_bytes), y: bin[key]}))}));
  const {format} = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});
  return chart('line', series, axis('Message size, bytes', {format, log: true}), axis('Slowdown', {log: true, min: 1}));
}

function slowdownCard(run) {
  return hasSlowdown(run) && card('Slowdown by size', 'Completion time over that in an idle fabric',
                                  slowdownChart(['p50', 'p95', 'p99'].map(key => [key, run, key])));
}

/** A chart for each value of the last sweep, with a line for each combination of the rest. */
function slowdownComparison(runs) {
  if (!runs.every(hasSlowdown)) return null;
  const {title, places} = sweepLayout(runs);
  const hasLines = places.some(place => place.line !== '');
  const cardsFor = key => [...new Set(places.map(place => (hasLines ? place.label : '')))].map(label =>
    card(`Slowdown by size${hasLines ? `, ${title}=${label}` : ''}`, `The ${key} of completion time over that in an idle fabric`,
         slowdownChart(runs.flatMap((run, index) =>
           (!hasLines || places[index].label === label ? [[hasLines ? places[index].line : run.name, run, key]] : [])))));
  const charts = element('div.grid'), keys = ['p99', 'p95', 'p50'];
  return [element('div.row', 'Slowdown', menu('Percentile', keys, index => fill(charts, cardsFor(keys[index])))), charts];
}

/** The whole run, and its tables if there are several. */
function totalAndTables(run) {
  if (run.groups.length === 1) return [[{label: 'total', fill: true}, run]];
  return [...run.groups.slice(0, mostLines).map(group => [{label: group.name}, group]), [totalLine, run]];
}

function flowsCard(run, title, key, caption, step = 1) {
  const flows = run.flows.filter(flow => flow.series?.[key].length > 0);
  const labelOf = flow => (run.groups.length > 1 ? `${flow.name} ` : '') + flowLabel(flow);
  const series = flows.map(flow => ({label: labelOf(flow), data: overTime(run, flow.series[key], {step})}));
  const which = run.flows.every(flow => flow.series) ? '' : '. Only the slowest and the fastest flows';
  return flows.length > 0 && card(title, caption + which, timeChart([run], series, 'Gb/s'));
}

function queuesCard(run) {
  const deepest = run.links.filter(link => link.series && link.peak_queue_bytes > 0)
      .sort((one, other) => other.peak_queue_bytes - one.peak_queue_bytes).slice(0, 4);
  const series = deepest.map(link =>
    ({label: `${link.from} → ${link.to}`, data: overTime(run, link.series.queue_bytes, {scale: 1 / 1024})}));
  return card('Queue depth', 'The peak in each interval, at the ports with the deepest queues',
              timeChart([run], series, 'KiB',
                        run.peak_queue_bytes === 0 ? 'No frame waited' : 'not known: hosts cannot see the switches'));
}

function signalsCard(run) {
  const signals = [['CNPs', 'cnps'], ['pause frames', 'pause_frames'], ['dropped packets', 'dropped_packets']];
  const series = signals.map(([label, key], index) => ({
    label: run.series[key] === null ? `${label} (not known)` : label,
    colour: colours[[4, 1, 3][index]],
    data: overTime(run, run.series[key]),
  }));
  return signals.some(([, key]) => run.series[key]?.some(count => count > 0)) &&
         card('Congestion signals', `Counts in each ${shownTime(run.series.interval_us)}`,
              timeChart([run], series, 'frames'));
}

function runCharts(run) {
  const subjects = totalAndTables(run);
  const which = run.groups.length > mostLines ? `. Only the first ${mostLines} tables have lines` : '';
  const step = Math.max(...subjects.map(([, subject]) => steadyStep(run, subject)));
  const flowStep = steadyStep(run, {messages_per_second: run.messages_per_second / run.flows.length});
  const inEach = bins => `Payload delivered in each ${shownTime(bins * run.series.interval_us)}`;
  const goodputs = subjects.map(([line, {series}]) => ({...line, data: overTime(run, series.goodput_gbps, {step})}));
  const warmup = run.warmup_us > 0 ? `, the warm-up of ${shownTime(run.warmup_us)} included` : '';
  return element('div.grid',
    card('Throughput over time', inEach(step) + warmup + which, timeChart([run], goodputs, 'Gb/s')),
    card('Latency distribution', `The share of messages that completed within a time${which}`, latencyChart(subjects)),
    slowdownCard(run),
    topologyCard(run),
    queuesCard(run),
    flowsBetweenPairs(run).length > 0 && heatMapCard(run),
    run.flows.length > 1 && flowsCard(run, 'Throughput of single flows', 'goodput_gbps', inEach(flowStep), flowStep),
    flowsCard(run, 'Rate that congestion control allows', 'allowed_gbps', 'A gap means no limit'),
    signalsCard(run));
}

/** The last sweep's values go along the axis, with a colour for each combination of the rest. */
function sweepLayout(runs) {
  const parts = runs.map(run => /^(?:(.*), )?([^=,]+)=([^=]*)$/.exec(run.name));
  if (parts.some(part => part === null || part[2] !== parts[0][2]))
    return {title: '', places: runs.map(run => ({line: '', label: run.name}))};
  return {title: parts[0][2], places: parts.map(part => ({line: part[1] ?? '', label: part[3]}))};
}

function barsCard(runs, title, key, unit) {
  const layout = sweepLayout(runs);
  const labels = [...new Set(layout.places.map(place => place.label))];
  const lines = new Map(layout.places.map(({line}) => [line, labels.map(() => null)]));
  for (const [index, {line, label}] of layout.places.entries())
    lines.get(line)[labels.indexOf(label)] = valueAt(runs[index], key);
  const series = [...lines].map(([label, data]) => ({label, data, maxBarThickness: 56, borderWidth: 0}));
  if (layout.title === '' && runs.length <= mostLines) series[0].colour = colours;
  const unknown = runs.filter(run => valueAt(run, key) == null).length;
  return card(title, unknown > 0 && `Not known for ${countOf(unknown, 'run')}`,
              chart('bar', series, categories(layout.title, labels), axis(unit)));
}

function comparisonCharts(runs) {
  const ifAny = (title, key, unit) => runs.some(run => run[key] > 0) && barsCard(runs, title, key, unit);
  const goodputs = runs.map(run =>
    ({label: run.name, data: overTime(run, run.series.goodput_gbps, {step: steadyStep(run, run)})}));
  return [
    slowdownComparison(runs),
    runs.length <= mostLines && element('div.grid',
      card('Throughput over time', '', timeChart(runs, goodputs, 'Gb/s')),
      card('Latency distribution', '', latencyChart(runs.map(run => [{label: run.name}, run])))),
    element(runs.length <= 3 ? 'div.grid.small' : 'div.grid',
      barsCard(runs, 'Goodput', 'goodput_gbps', 'Gb/s'),
      barsCard(runs, 'Latency, 99th percentile', 'latency_us.p99', 'µs'),
      ifAny('Retransmissions', 'retransmitted_packets', 'packets'),
      ifAny('Drops', 'dropped_packets', 'packets'),
      ifAny('Pauses', 'pause_frames', 'frames'),
      ifAny('CNPs', 'cnps', 'frames')),
  ];
}
