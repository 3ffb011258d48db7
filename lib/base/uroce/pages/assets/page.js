// What every page has: its data, and the parts to build it from. Text only ever becomes text nodes, never markup.
'use strict';

const data = JSON.parse(document.getElementById('data').textContent);

/** `tag` may have classes, as in "p.faint". Children are nodes, text or lists of those; null and false are left out. */
function element(tag, ...children) {
  const [name, ...classes] = tag.split('.');
  const made = document.createElement(name);
  made.classList.add(...classes);
  fill(made, children);
  return made;
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(child => child != null && child !== false));
}

function showPage(...children) {
  fill(document.querySelector('main'), children);
}

const wholeNumbers = new Intl.NumberFormat('en', {maximumFractionDigits: 0});
const fourDigits = new Intl.NumberFormat('en', {maximumSignificantDigits: 4});

function shown(value) {
  if (value == null) return 'not known';
  if (typeof value === 'number') return (Math.abs(value) >= 1000 ? wholeNumbers : fourDigits).format(value);
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  return typeof value === 'object' ? JSON.stringify(value) : value;
}

function shownNode(value) {
  return value instanceof Node ? value : element(value == null ? 'span.unknown' : 'span', shown(value));
}

/** Returns a function that writes a value in the largest of these units that fits it, and keeps null. */
function inUnits(step, ...units) {
  return value => {
    if (value == null) return null;
    const power = Math.max(0, units.findLastIndex((_, index) => value >= step ** index));
    return `${shown(value / step ** power)} ${units[power]}`.trim();
  };
}
const shownTime = inUnits(1000, 'µs', 'ms', 's');
const shownBytes = inUnits(1024, 'B', 'KiB', 'MiB', 'GiB');
const shownRate = gbps => (gbps == null ? null : inUnits(1000, 'kb/s', 'Mb/s', 'Gb/s')(gbps * 1e6));
const shownShare = share => (share == null ? null : `${(100 * share).toFixed(1)}%`);

const sum = (one, other) => one + other;

/** The value under a key such as "latency_us.p99". */
function valueAt(object, key) {
  return key.split('.').reduce((part, name) => part?.[name], object);
}

const badge = (tone, text) => element(`span.badge.${tone}`, text);
const notice = (tone, text) => element(`p.notice.${tone}`, text);

function card(title, caption, ...content) {
  return element('section.card', element('h3', title), caption ? element('p.faint', caption) : null, content);
}

function tiles(pairs) {
  return element('div.tiles', pairs.map(([label, value]) =>
    element('div.tile', element('span.faint', label), element('strong', shownNode(value)))));
}

function facts(pairs) {
  return element('dl', pairs.map(([label, value]) => [element('dt', label), element('dd', shownNode(value))]));
}

/** A menu that calls `choose` with the index of its choice, at once and at each change. */
function menu(label, choices, choose) {
  const made = element('select', choices.map(choice => element('option', choice)));
  made.ariaLabel = label;
  made.onchange = () => choose(made.selectedIndex);
  choose(0);
  return made;
}

const collator = new Intl.Collator('en', {numeric: true});

/** What is not known comes last, in either direction. */
function inOrder(one, other, direction) {
  if (one == null || other == null) return (one == null) - (other == null);
  return direction * (typeof one === 'string' ? collator.compare(one, other) : one - other);
}

/**
 * Each column is [heading, key or function of the row, optional function that shows the value]. A click on a heading
 * sorts. A long table has a filter, and only one page of its rows is in the document at a time.
 */
function table(columns, rows, pageLength = 16) {
  const valueIn = (row, [, key]) => (typeof key === 'function' ? key(row) : valueAt(row, key));
  const textColumns = columns.filter(column => rows.some(row => typeof valueIn(row, column) === 'string'));
  const kindOf = column => (textColumns.includes(column) ? '.text' : '');
  const cell = (row, column) => {
    const value = valueIn(row, column);
    return element(`td${kindOf(column)}${value?.length > 40 ? '.long' : ''}`,
                   shownNode(column[2] ? column[2](value, row) : value));
  };
  const body = element('tbody');
  const filter = Object.assign(element('input'), {type: 'search', placeholder: 'Filter', ariaLabel: 'Filter'});
  const position = element('span.faint');
  const previous = element('button', 'Previous');
  const next = element('button', 'Next');
  const sorted = [...rows];

  function showFrom(first) {
    const words = filter.value.toLowerCase().split(' ').filter(Boolean);
    const matching = sorted.filter(row =>
      words.every(word => textColumns.some(column => String(valueIn(row, column)).toLowerCase().includes(word))));
    const page = matching.slice(first, first + pageLength);
    fill(body, page.map(row => element('tr', columns.map(column => cell(row, column)))));
    fill(position, page.length ? `${shown(first + 1)} to ${shown(first + page.length)} of ${shown(matching.length)}`
                               : 'No row matches');
    Object.assign(previous, {disabled: first === 0, onclick: () => showFrom(first - pageLength)});
    Object.assign(next, {disabled: first + pageLength >= matching.length, onclick: () => showFrom(first + pageLength)});
  }

  const headings = columns.map(column => Object.assign(element(`th${kindOf(column)}`, column[0]), {
    onclick() {
      const direction = this.ariaSort === 'ascending' ? -1 : 1;
      for (const heading of headings) heading.ariaSort = null;
      this.ariaSort = direction > 0 ? 'ascending' : 'descending';
      sorted.sort((one, other) => inOrder(valueIn(one, column), valueIn(other, column), direction));
      showFrom(0);
    },
  }));
  filter.oninput = () => showFrom(0);
  showFrom(0);
  return [element('div.scroll', element('table', element('thead', element('tr', headings)), body)),
          rows.length > pageLength && element('div.row', filter, previous, next, position)];
}
