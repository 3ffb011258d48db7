// The page of a capture or a lesson: a ladder diagram beside the chosen frame.
'use strict';

const maxLines = 8;
const frames = data.rungs.filter(rung => rung.frame);
const framesByNumber = new Map(frames.map(rung => [rung.frame, rung]));

// A pause frame has only a MAC address. It belongs to the host that sends from it, if just one does.
for (const pause of frames.filter(rung => rung.to === '')) {
  const senders = new Set(frames.filter(rung => rung.to !== '' && rung.mac === pause.mac).map(rung => rung.from));
  if (senders.size === 1) [pause.from] = senders;
}

const allHosts = [...new Set([...data.hosts, ...frames.flatMap(rung => [rung.from, rung.to])])].filter(Boolean);
const lines = allHosts.length > maxLines ? [...allHosts.slice(0, maxLines - 1), 'others'] : allHosts;
if (lines.length === 1) lines.push('');
const spacing = 100 / (lines.length - 1);
const lineOf = host => Math.min(allHosts.indexOf(host), lines.length - 1);

function toneOf(rung) {
  if (rung.lost) return 'lost';
  if (rung.findings.length > 0) return rung.findings.some(one => one.severity === 'error') ? 'error' : 'note';
  return rung.role === 'request' ? 'request' : rung.role ? 'answer' : 'control';
}

/** A frame that is lost, or has no other line to go to, gets part of the way. */
function arrow(rung) {
  const from = lineOf(rung.from);
  const goesNowhere = rung.to === '' || lineOf(rung.to) === from;
  const target = goesNowhere ? from + (from === 0 ? 1 : -1) : lineOf(rung.to);
  const to = goesNowhere || rung.lost ? from + 0.7 * (target - from) : target;
  const made = element(`div.arrow.${toneOf(rung)}${to < from ? '.leftward' : ''}`);
  Object.assign(made.style, {marginLeft: `${Math.min(from, to) * spacing}%`, width: `${Math.abs(to - from) * spacing}%`});
  return made;
}

const view = element('section.card.frame-view');
let chosen = null;

function choose(rung, scrolls = true) {
  chosen?.row?.classList.remove('chosen');
  chosen = rung;
  rung.row?.classList.add('chosen');
  fill(view, frameView(rung));
  if (scrolls) rung.row?.scrollIntoView({block: 'center'});
}

function rungRow(rung) {
  const remarks = rung.remarks.map(remark => element('p.remark', remark));
  if (rung.heading) return element('h3', rung.text);
  if (!rung.frame) return element('div.rung', element('span'), element('div.lane', rung.text && element('div.event', rung.text), remarks));
  const qp = rung.role && data.report?.connection_count > 1 ? `, QP 0x${hexDigits(rung.qp, 1)}` : '';
  rung.row = element('div.rung.frame',
                     element('span.faint', element('strong', String(rung.frame)), ` ${shownTime(rung.time_us)}`),
                     element('div.lane', element('div.label', rung.text + qp), arrow(rung), rung.findings.map(findingLine), remarks));
  rung.row.onclick = () => choose(rung, false);
  return rung.row;
}

function ladderCard() {
  const made = element('section.card.ladder',
                       element('p.faint', 'Click a packet to see its bytes. The ← and → keys step through them.'),
                       element('div.hosts', element('span'), element('div', lines.map(host => element('span', host)))),
                       data.rungs.map(rungRow));
  made.style.setProperty('--spacing', `${spacing}%`);
  return made;
}

function frameLink(number) {
  if (!framesByNumber.has(number)) return element('span', String(number));
  return Object.assign(element('button.link', String(number)), {onclick: () => choose(framesByNumber.get(number))});
}

function findingsCard() {
  const errorsFirst = [...data.findings].sort((one, other) => collator.compare(one.severity, other.severity));
  const severity = text => element(text === 'error' ? 'span.bad' : 'span.caution', text);
  return card('Findings', null, table(
    [['Frame', 'frame', frameLink], ['Severity', 'severity', severity], ['Kind', 'kind'], ['Message', 'message']],
    errorsFirst, 6));
}

function connectionsCard({connections, connection_count: count, pauses}) {
  const rows = connections.flatMap(({title, directions}) => directions.map(direction => ({title, ...direction})));
  return card('Connections', count > connections.length && `The first ${shown(connections.length)} of ${shown(count)}.`,
              rows.length > 0 && table([['Connection', 'title'], ['From', 'from'], ['Sent', 'text']], rows, 6),
              pauses.map(text => element('p', text)));
}

function reportCards(report) {
  return [tiles([['Frames', report.frames], ['RoCE frames', report.roce_frames], ['Duration', shownTime(report.duration_us)],
                 ['Connections', report.connection_count], ['Errors', report.errors], ['Notes', report.notes]]),
          data.findings.length > 0 && findingsCard(),
          report.connections.length + report.pauses.length > 0 && connectionsCard(report)];
}

function lessonChart({title, type, unit, series}) {
  if (type === 'bars') {
    const bars = [{label: title, data: series.map(one => one.points[0][1])}];
    return card(title, null, chart('bar', bars, categories('', series.map(one => one.label)), axis(unit), 'This run has none.'));
  }
  const style = type === 'points' ? {showLine: false, pointRadius: 3} : {};
  const curves = series.map(({label, points}) => ({label, data: points.map(([x, y]) => ({x, y})), ...style}));
  return card(title, null, chart('line', curves, axis('Time in its step', {format: shownTime}), axis(unit), 'This run has none.'));
}

const pageLink = ({text, file}) => Object.assign(element('a', text), {href: file});
const navigation = () => data.links.length > 0 && element('nav.row', data.links.map(pageLink));
const paragraph = text => (text.startsWith('    ') ? element('pre', text.trim()) : element('p', text));
const isLesson = data.before.length > 0;
const isOneFrame = data.rungs.length === 1 && frames.length === 1 && !data.report;
const isText = isLesson && data.rungs.length === 0;
const plot = !isOneFrame && !isText && psnCard(frames, choose);

showPage(
  navigation(),
  element('div.row', element('h1', data.title),
          data.report && !isLesson && badge(data.report.errors > 0 ? 'bad' : 'good', data.report.verdict)),
  data.notices.map(text => notice('caution', text)), data.before.map(paragraph),
  data.contents.map(link => element('p', pageLink(link), link.summary && ` ${link.summary}.`)),
  data.charts.length > 0 && element('div.grid', data.charts.map(lessonChart)),
  !isLesson && [data.report && reportCards(data.report), plot],
  frames.length === 0 ? !isText && element('p.unknown', 'There are no packets to show.')
                      : element(isOneFrame ? 'div.panes.single' : 'div.panes', !isOneFrame && ladderCard(), view),
  isLesson && plot, data.after.map(paragraph), navigation());

if (frames.length > 0) choose(frames.find(rung => toneOf(rung) === 'error') ?? frames[0], false);

document.onkeydown = ({key, target, altKey}) => {
  const next = frames[frames.indexOf(chosen) + {ArrowRight: 1, ArrowLeft: -1}[key]];
  if (next && !altKey && !target.matches('input, select')) choose(next);
};
