// The page of `uroce bench --all`.
'use strict';

function sizeChart(lines, y) {
  const series = lines.map(([label, key]) =>
    ({label, pointRadius: 2.5, data: data.sizes.map(size => valueAt(size, key))}));
  return chart('line', series, categories('Message size', data.sizes.map(size => shownBytes(size.size))), y);
}

function bestOf(key, pick) {
  const known = data.sizes.map(size => valueAt(size, key)).filter(value => value !== null);
  return known.length > 0 ? pick(...known) : null;
}

const shownCount = inUnits(1000, '', 'k', 'M', 'G');
const percentiles = [['p50', 'latency_us.p50'], ['p99', 'latency_us.p99'], ['p99.9', 'latency_us.p999']];
const isInMemory = ['memif', 'shm'].includes(data.medium);

showPage(
  element('header',
    element('div.row', element('h1', `${data.transport.toUpperCase()} ${data.operation.toUpperCase()} by message size`),
            data.interrupted && badge('caution', 'Partial')),
    element('p.faint', `Measured on ${data.medium}${isInMemory ? ', between two processes: no NIC or wire' : ''}` +
                       ` · uroce ${data.version}`)),
  data.interrupted && notice('caution', 'Partial: the sweep was cut short.'),
  tiles([
    ['Highest goodput', shownRate(bestOf('goodput_gbps', Math.max))],
    ['Most messages a second', shownCount(bestOf('messages_per_second', Math.max))],
    ['Lowest p50 latency', shownTime(bestOf('latency_us.p50', Math.min))],
  ]),
  element('div.grid',
    card('Goodput', 'Payload only', sizeChart([['goodput', 'goodput_gbps']], axis('Gb/s'))),
    card('Message rate', 'Completed in each second',
         sizeChart([['rate', 'messages_per_second']], axis('messages/s', {format: shownCount}))),
    card('Latency', `It is ${data.latency_is}`, sizeChart(percentiles, axis('', {format: shownTime, log: true}))),
    card('Settings', '', facts([
      ['QPs', data.qps], ['Path MTU', String(data.path_mtu)], ['Both ways', data.bidirectional],
      ['Recovery', data.recovery], ...Object.entries(data.options ?? {}).map(([name, value]) => [`--${name}`, value]),
      ['Medium', data.medium], ['Machine', data.machine], ['uroce', data.version],
    ]))),
  card('Sizes', '', table([
    ['Size', 'size', shownBytes], ['Gb/s', 'goodput_gbps'], ['Messages/s', 'messages_per_second'],
    ...percentiles.map(([label, key]) => [`${label} µs`, key]), ['Depth', 'depth'], ['Messages', 'messages'],
    ['Lost', 'lost_messages'], ['Resent', 'retransmitted_packets'], ['Verified', 'verified'],
  ], data.sizes, data.sizes.length)));
