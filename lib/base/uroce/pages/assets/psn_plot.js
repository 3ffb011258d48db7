// PSN against time: one QP's requests, with the answers to them.
'use strict';

const psnRoles = {
  request: {label: 'Requests', colour: '#1f62b8', pointStyle: 'circle'},
  response: {label: 'READ and atomic responses', colour: '#7c55bf', pointStyle: 'rectRot'},
  ack: {label: 'ACKs', colour: '#1f9460', pointStyle: 'triangle'},
  nak: {label: 'NAKs', colour: '#b3261e', pointStyle: 'crossRot', pointRadius: 7, borderWidth: 2.5},
  marked: {label: 'With a finding', colour: '#e0761b', pointStyle: 'circle', pointRadius: 7, backgroundColor: '#0000'},
};

/** An answer counts in the PSNs of the other direction, which the report names if it has paired the two. */
function psnGroups(frames) {
  const peers = new Map((data.report?.connections ?? []).flatMap(({directions: [one, other]}) =>
    (other ? [[one.stream, other.stream], [other.stream, one.stream]] : [])));
  const groups = new Map();
  for (const rung of frames.filter(one => one.role)) {
    const asks = rung.role === 'request';
    const key = asks ? rung.stream : peers.get(rung.stream) ?? `to ${rung.stream}`;
    if (!groups.has(key)) groups.set(key, {rungs: []});
    const group = groups.get(key);
    group.rungs.push(rung);
    const title = `${rung.from} > ${rung.to}, QP 0x${hexDigits(rung.qp, 1)}`;
    if (asks || !group.title) group.title = asks ? title : `Answers only: ${title}`;
  }
  return [...groups.values()].sort((one, other) => other.rungs.length - one.rungs.length);
}

function psnChart(rungs, choose) {
  const base = rungs[0].psn;
  // Unwrapped, so that the line goes on where the PSN passes 2^24.
  const point = rung => ({x: rung.time_us, y: base + ((rung.psn - base) << 8 >> 8), rung});
  const series = Object.entries(psnRoles).map(([role, look]) => ({
    pointRadius: 3, ...look,
    data: rungs.filter(rung => (role === 'marked' ? rung.findings.length > 0 || rung.lost : rung.role === role)).map(point),
  })).filter(one => one.data.length > 0);
  const loose = {beginAtZero: false, grace: '4%'};
  const plot = chart('scatter', series, axis('Time, µs', loose),
                     axis('PSN', {format: psn => (Number.isInteger(psn) ? String(psn & 0xFFFFFF) : null), ...loose}));
  plot.onclick = event => {
    const drawn = Chart.getChart(plot.firstChild);
    const [nearest] = drawn.getElementsAtEventForMode(event, 'nearest', {intersect: false}, false);
    if (nearest) choose(drawn.data.datasets[nearest.datasetIndex].data[nearest.index].rung);
  };
  return plot;
}

function psnCard(frames, choose) {
  const groups = psnGroups(frames);
  if (groups.length === 0) return null;
  const holder = element('div');
  const choices = menu('QP', groups.map(group => group.title), index => fill(holder, psnChart(groups[index].rungs, choose)));
  return card('PSN against time', 'A step back is a retransmission. Click a point to see its packet.', choices, holder);
}
