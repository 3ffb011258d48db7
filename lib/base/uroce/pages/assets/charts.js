// Charts, through Chart.js.
'use strict';

const colours = ['#1f62b8', '#e0761b', '#1f9460', '#c8384f', '#7c55bf', '#12a0b5', '#9a7b16', '#d160ab'];

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.locale = 'en';
Chart.defaults.color = '#5f6b7a';
Chart.defaults.borderColor = '#e9edf1';
Chart.defaults.font.family = 'system-ui, sans-serif';
Chart.defaults.font.size = 11;

const isKnown = point => point != null && point.y !== null;

function dataset(series, index) {
  const colour = series.colour ?? colours[index % colours.length] + (index < colours.length ? '' : '77');
  const label = series.label.length > 40 ? `${series.label.slice(0, 39)}…` : series.label;
  return {borderColor: colour, backgroundColor: series.fill ? `${colour}22` : colour, borderWidth: 1.5,
          pointRadius: series.data.filter(isKnown).length < 3 ? 3 : 0, ...series, label};
}

/** An axis from 0, or with `log` a logarithmic one. `format` gives a value its unit. */
function axis(title, {format = shown, log = false, ...options} = {}) {
  const isRound = value => ['1', '2', '5'].includes(value.toExponential(0)[0]);
  const callback = (value, index, ticks) => (!log || ticks.length < 10 || isRound(value) ? format(value) : null);
  return {type: log ? 'logarithmic' : 'linear', beginAtZero: !log, title: {display: title !== '', text: title},
          ticks: {callback, maxTicksLimit: 9, maxRotation: 0}, ...options};
}

const categories = (title, labels) => ({type: 'category', labels, title: {display: title !== '', text: title}});

/** Each of `series` has a `label` and `data`, in which null leaves a gap. With no point at all, it says `ifEmpty`. */
function chart(type, series, x, y, ifEmpty = 'not known') {
  if (!series.some(one => one.data.some(isKnown))) return element('p.unknown', ifEmpty);
  const canvas = Object.assign(element('canvas'), {role: 'img'});
  const legend = {display: series.length > 1 && series.length <= 20, position: 'bottom',
                  labels: {boxWidth: 10, boxHeight: 10, padding: 8}};
  const options = {scales: {x, y}, interaction: {mode: 'nearest', intersect: false}, plugins: {legend}};
  // Chart.js takes its size from the document, in which the canvas is only once the caller has finished.
  queueMicrotask(() => {
    for (const old of Object.values(Chart.instances)) if (!old.canvas.isConnected) old.destroy();
    if (canvas.isConnected) new Chart(canvas, {type, data: {datasets: series.map(dataset)}, options});
  });
  return element('div.plot', canvas);
}
