// The fabric as a drawing, with each link coloured by its load or its pauses.
'use strict';

/** Beyond this many links, the hosts are left out. Beyond it without them, there is no drawing. */
const mostLinksDrawn = 3000;

const linkFigures = [
  {label: 'Load', of: link => link.utilisation ?? 0, format: shownShare, hue: 213},
  {label: 'Time paused', of: (link, run) => Math.min(1, link.paused_us / run.elapsed_us), format: shownShare, hue: 352},
  {label: 'Peak queue', of: link => link.peak_queue_bytes, format: shownBytes, hue: 22, isRelative: true},
];

function svgElement(name, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  fill(made, children);
  return made;
}

/** The hosts, then the switches that they plug into, and so on. */
function tiersOf(run) {
  const neighbours = new Map();
  for (const {from, to} of run.links) (neighbours.get(from) ?? neighbours.set(from, []).get(from)).push(to);
  const tiers = [run.hosts.map(host => host.name)];
  const seen = new Set(tiers[0]);
  for (;;) {
    const next = [...new Set(tiers.at(-1).flatMap(name => neighbours.get(name) ?? []))].filter(name => !seen.has(name));
    if (next.length === 0) break;
    for (const name of next) seen.add(name);
    tiers.push(next);
  }
  // Hosts stand below their switches, whatever their numbers.
  tiers[0] = tiers[1].flatMap(name => neighbours.get(name).filter(other => neighbours.get(other).length === 1 && !tiers[1].includes(other)));
  return tiers;
}

function drawTopology(run, tiers, figure) {
  const width = 720, tierHeight = 84, height = tierHeight * (tiers.length - 1) + 70;
  const places = new Map(tiers.flatMap((tier, level) => tier.map((name, index) =>
    [name, {x: width * (index + 0.5) / tier.length, y: height - 22 - tierHeight * level, room: width / tier.length}])));
  const links = run.links.filter(link => places.has(link.from) && places.has(link.to))
      .map(link => ({...link, value: figure.of(link, run)})).sort((one, other) => one.value - other.value);
  const highest = figure.isRelative ? links.at(-1).value : 1;
  const lines = links.map(link => {
    const from = places.get(link.from), to = places.get(link.to), share = highest && link.value / highest;
    // Each direction takes the half of the line that it starts from. A link within a tier bends upwards.
    const middle = {x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 - (from.y === to.y ? 12 + 30 * Math.abs(from.x - to.x) / width : 0)};
    const isPaused = link.paused_us > 0.01 * run.elapsed_us;
    return svgElement('line', {
      x1: from.x, y1: from.y, x2: middle.x, y2: middle.y, 'stroke-width': 0.7 + 2 * share,
      stroke: `hsl(${isPaused ? 352 : figure.hue} 72% ${86 - 56 * share}%)`,
    }, svgElement('title', {}, `${link.from} → ${link.to}: ${figure.format(link.value)}`));
  });
  const nodes = [...places].map(([name, {x, y, room}]) => [
    svgElement('circle', {cx: x, cy: y, r: Math.min(4, room / 2.5), fill: '#1c2430'}, svgElement('title', {}, name)),
    room > 6 * name.length && svgElement('text', {x, y: y + 15, 'text-anchor': 'middle', 'font-size': 10, fill: '#5f6b7a'}, name),
  ]);
  return svgElement('svg', {viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': 'The fabric', width: '100%'}, lines, nodes);
}

function topologyCard(run) {
  const switchLinks = run.links.length - 2 * run.hosts.length;
  if (run.links.length === 0 || switchLinks > 2 * mostLinksDrawn) return null;
  const hasHosts = run.links.length <= 2 * mostLinksDrawn;
  if (!hasHosts && switchLinks === 0) return null;
  const tiers = tiersOf(run).slice(hasHosts ? 0 : 1);
  const drawing = element('div');
  const choice = menu('Colour by', linkFigures.map(figure => figure.label),
                      index => fill(drawing, drawTopology(run, tiers, linkFigures[index])));
  return card('The fabric', `Darker is more, and red was paused. Each half of a line shows what leaves its end${hasHosts ? '' : '. Hosts are left out'}`,
              choice, drawing);
}
