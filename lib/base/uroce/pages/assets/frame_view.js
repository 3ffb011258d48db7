// One frame's bytes and fields. Pointing at a byte or a field lights up both.
'use strict';

const sharedText = index => data.texts[index];
const hexDigits = (number, digits) => number.toString(16).padStart(digits, '0');

function headersOf(rung) {
  return rung.headers.map(([name, title, purpose, fields], index) => ({
    name: sharedText(name), title: sharedText(title), purpose: sharedText(purpose), tint: `tint-${index % 7}`,
    fields: fields.map(([fieldName, fieldPurpose, value, bit, bits]) => ({
      name: sharedText(fieldName), purpose: sharedText(fieldPurpose), value: sharedText(value), bit, bits,
      first: Math.floor(bit / 8), end: Math.ceil((bit + bits) / 8),
    })),
  }));
}

function placeOf({bit, bits, first, end}) {
  const bytes = end - first === 1 ? `byte ${first}` : `bytes ${first} to ${end - 1}`;
  return bit % 8 === 0 && bits % 8 === 0 ? bytes : `${bits} bit${bits === 1 ? '' : 's'} of ${bytes}`;
}

function findingLine(finding) {
  return element(`p.remark.${finding.severity}`, element('strong', finding.kind), ` ${finding.message}`);
}

function frameView(rung) {
  const headers = headersOf(rung);
  const fields = headers.flatMap(header => header.fields);
  const cells = (rung.hex.match(/../g) ?? []).map((digits, at) => {
    const cell = element('span', digits);
    cell.dataset.at = at;
    return cell;
  });
  const dump = element('div.dump', cells.map((cell, at) =>
    [at % 16 === 0 && [at > 0 && '\n', element('span.faint', `${hexDigits(at, 4)} `)], cell]));
  const purpose = element('p.purpose', 'Point at a byte or a field to see what it is for.');

  let lit = [];
  function light(field) {
    for (const node of lit) node.classList.remove('lit');
    lit = [field.row, ...cells.slice(field.first, field.end)];
    for (const node of lit) node.classList.add('lit');
    fill(purpose, element('strong', `${field.name} = ${field.value}`), ` (${placeOf(field)}). ${field.purpose}`);
  }
  function lightAndScroll(field) {
    light(field);
    const top = cells[field.first].offsetTop;
    if (top < dump.scrollTop || top > dump.scrollTop + dump.clientHeight - 20) dump.scrollTop = top - 40;
  }
  dump.onmouseover = dump.onclick = ({target}) => {
    if (target.dataset.at) light(fields.find(field => target.dataset.at < field.end));
  };

  const transport = headers.findIndex(header => header.name === 'BTH');
  const sections = headers.map((header, index) => {
    for (const field of header.fields) {
      for (const cell of cells.slice(field.first, field.end)) cell.className = header.tint;
      field.row = element('tr', element('td', field.name), element('td', field.value));
      field.row.onmouseover = field.row.onclick = () => lightAndScroll(field);
    }
    const title = header.title.startsWith(header.name) ? header.title : `${header.name}: ${header.title}`;
    const section = element('details', element(`summary.${header.tint}`, title), element('p.faint', header.purpose),
                            element('table', element('tbody', header.fields.map(field => field.row))));
    return Object.assign(section, {open: index >= transport});
  });
  const cut = cells.length < rung.size ? `, of which ${cells.length} were captured` : '';
  const about = [`${rung.size} bytes${cut}`, rung.to && `${rung.from} > ${rung.to}`, rung.wrapping].filter(Boolean);
  const more = (title, tag, items) => items.length > 0 && element('details', element('summary', title), element(tag, items));
  return [
    element('h3', `Frame ${rung.frame}: ${rung.text}`), element('p.faint', about.join(', ')),
    rung.findings.map(findingLine), element('div.frame-top', dump, purpose), sections,
    more('The ICRC, step by step', 'ol', rung.icrc.map(step => element('li', sharedText(step)))),
    more('Overhead', 'div', rung.overhead.map(sentence => element('p', sharedText(sentence)))),
  ];
}
