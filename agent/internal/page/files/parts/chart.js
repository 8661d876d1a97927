// Line charts of the samples that the page has gathered.

import { h } from '../core/dom.js';
import { compact, duration, number, rate } from '../core/format.js';
import { windowMs } from '../core/samples.js';

// A line fades where the page heard nothing for this long.
const gapMs = 15_000;
const shortestSpanMs = 10_000;

export function trafficCharts(samples) {
  return h('div.pair',
    chart('Queued messages', samples, number, { ready: 'Ready', unacked: 'Unacknowledged' }),
    chart('Message rates', samples, rate, { published: 'Published', delivered: 'Delivered' }));
}

// A sparkline has only the samples since the last gap.
export function sparkline(samples) {
  const recent = samples.slice(samples.findLastIndex((_, i) => followsGap(samples, i)));
  return drawing('sparkline', recent.length > 1 && h('path.line.first', { d: line(recent, 'ready', scale(recent, ['ready'])) }));
}

function chart(title, samples, format, labels) {
  const fields = Object.keys(labels);
  const styles = ['first', 'second'];
  const axes = scale(samples, fields);
  return h('section.card',
    h('header', h('h2', title),
      h('dl.legend', fields.map((field, i) => h('div', h('dt', { class: styles[i] }, labels[field]), h('dd', format(samples.at(-1)[field])))))),
    h('div.plot', { 'aria-hidden': true },
      h('div.y-axis', [axes.top, axes.top / 2, 0].map(value => h('span', compact(value)))),
      drawing('lines', h('path.grid', { d: 'M0 0H100M0 50H100M0 100H100' }),
        fields.map((field, i) => [
          h('path.line.guessed', { class: styles[i], d: line(samples, field, axes, { bridged: true }) }),
          h('path.line', { class: styles[i], d: line(samples, field, axes) }),
        ])),
      h('div.x-axis', h('span', `${duration(axes.spanMs / 1000)} ago`), h('span', 'latest'))));
}

function drawing(kind, ...paths) {
  return h('svg', { class: kind, viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': true }, paths);
}

function scale(samples, fields) {
  const highest = Math.max(2, ...samples.flatMap(sample => fields.map(field => sample[field])));
  const unit = 10 ** Math.floor(Math.log10(highest));
  const end = samples.at(-1).at;
  return {
    end,
    top: unit * [1, 2, 4, 6, 8, 10].find(step => step * unit >= highest),
    spanMs: Math.min(Math.max(end - samples[0].at, shortestSpanMs), windowMs),
  };
}

function followsGap(samples, i) {
  return i === 0 || samples[i].at - samples[i - 1].at >= gapMs;
}

function line(samples, field, { end, top, spanMs }, { bridged } = {}) {
  return samples.map((sample, i) => {
    const point = `${(100 - 100 * (end - sample.at) / spanMs).toFixed(2)} ${(100 - 100 * sample[field] / top).toFixed(2)}`;
    return (bridged ? i === 0 : followsGap(samples, i)) ? `M${point}h0` : `L${point}`;
  }).join('');
}
