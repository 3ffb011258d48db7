// A figure for each pair of hosts, on a canvas, so that a thousand hosts cost no more elements than two.
'use strict';

const heatFigures = [
  {label: 'Goodput', key: 'goodput_gbps', merge: sum, format: shownRate, hue: 213},
  {label: 'Worst p99 latency', key: 'latency_us.p99', merge: Math.max, format: shownTime, hue: 22},
  {label: 'Retransmitted packets', key: 'retransmitted_packets', merge: sum, format: shown, hue: 352},
  {label: 'CNPs', key: 'cnps', merge: sum, format: shown, hue: 265},
];

/** A flow to several hosts, or to an outside target, has no cell. */
function flowsBetweenPairs(run) {
  const hosts = new Set(run.hosts.map(host => host.name));
  return run.flows.filter(flow => hosts.has(flow.destination));
}

/** By source and then destination. A pair's figure is not known if that of any of its flows is not. */
function pairFigures(flows, {key, merge}) {
  const rows = new Map();
  for (const flow of flows) {
    if (!rows.has(flow.source)) rows.set(flow.source, new Map());
    const row = rows.get(flow.source);
    const soFar = row.has(flow.destination) ? row.get(flow.destination) : 0;
    const value = valueAt(flow, key);
    row.set(flow.destination, soFar === null || value == null ? null : merge(soFar, value));
  }
  return rows;
}

function drawHeatMap(run, figure) {
  const rows = pairFigures(flowsBetweenPairs(run), figure);
  const hosts = run.hosts.map(host => host.name);
  const places = new Map(hosts.map((name, index) => [name, index]));
  const known = [...rows.values()].flatMap(row => [...row.values()]).filter(value => value !== null);
  const highest = known.reduce((one, other) => Math.max(one, other), 0);
  const colourOf = share => `hsl(${figure.hue} 72% ${92 - 62 * share}%)`;

  const width = 540, margin = 64, longest = Math.max(...hosts.map(name => name.length));
  const side = Math.min(384, 160 + 6 * hosts.length), cell = side / hosts.length;
  const height = side + 16 + Math.min(margin, 7 * longest);
  const left = (width - side) / 2, gap = cell > 10 ? 1 : 0, sharpness = 2;
  const canvas = Object.assign(element('canvas.heat-map'),
                               {width: width * sharpness, height: height * sharpness, role: 'img'});
  canvas.style.width = `${width}px`;
  const pen = canvas.getContext('2d');
  pen.scale(sharpness, sharpness);
  const box = (colour, ...place) => Object.assign(pen, {fillStyle: colour}).fillRect(...place);
  const write = (text, x, y, textAlign) =>
    Object.assign(pen, {fillStyle: '#5f6b7a', font: '10px system-ui, sans-serif', textBaseline: 'middle', textAlign})
        .fillText(text, x, y, margin - 6);

  Object.assign(pen, {strokeStyle: '#dfe4ea'}).strokeRect(left - 0.5, 7.5, side, side);
  for (const [source, row] of rows)
    for (const [destination, value] of row)
      box(value === null ? '#9aa3ad' : colourOf(highest && value / highest), left + cell * places.get(destination),
          8 + cell * places.get(source), Math.max(cell - gap, 0.5), Math.max(cell - gap, 0.5));
  for (let index = 0; index < hosts.length; index += Math.ceil(11 / cell)) {
    const middle = cell * (index + 0.5);
    write(hosts[index], left - 5, 8 + middle, 'right');
    pen.save();
    pen.rotate(-Math.PI / 2);
    write(hosts[index], -side - 13, left + middle, 'right');
    pen.restore();
  }
  if (known.length > 0) {
    for (let step = 0; step < 100; ++step) box(colourOf(1 - step / 99), left + side + 14, 24 + step, 12, 1);
    write(figure.format(highest), left + side + 14, 14, 'left');
    write('0', left + side + 14, 134, 'left');
  }

  const reading = element('p.faint', 'Point at a cell for its figure. White has no flow, and grey is not known.');
  canvas.onpointermove = ({offsetX, offsetY}) => {
    const hostAt = (offset, start) => hosts[Math.floor((offset * width / canvas.clientWidth - start) / cell)];
    const source = hostAt(offsetY, 8), destination = hostAt(offsetX, left);
    if (source === undefined || destination === undefined) return;
    const value = rows.get(source)?.get(destination);
    fill(reading, `${source} → ${destination}: ${value === undefined ? 'no flow' : shown(figure.format(value))}`);
  };
  return [canvas, reading];
}

function heatMapCard(run) {
  const map = element('div');
  const choice = menu('Figure', heatFigures.map(figure => figure.label),
                      index => fill(map, drawHeatMap(run, heatFigures[index])));
  return card('Host to host', 'A row for each source, and a column for each destination', choice, map);
}
