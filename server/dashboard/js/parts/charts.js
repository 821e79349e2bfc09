import { isRabbit } from '../api.js';
import { app } from '../app.js';
import { h } from '../dom.js';
import { clock, count, NONE, rate, short, span } from '../format.js';
import { t } from '../language.js';

/** Where the pointer is across the charts, from 0 to 1. All three show that moment. @type {number | null} */
let pointer = null;

/** The next round number, whose half is round too. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** @param {number} top @param {(value: number) => string} label */
const levels = (top, label) => h('div.levels', null, [top, top / 2, 0].map((value) => h('span', null, label(value))));

/** @param {string[]} labels */
const times = (labels) => h('div.times', null, labels.map((label) => h('span', null, label)));

/** @param {number | null} share */
function point(share) {
  pointer = share;
  app.draw();
}

/**
 * @param {Point[]} history
 * @param {number} end Unix seconds
 * @param {{column: number, tone: string, title: string, unit: string, label: (value: number) => string, isUnknown?: boolean}} series
 */
function chart(history, end, { column, tone, title, unit, label, isUnknown }) {
  if (isUnknown) return h('section.card.chart', null, h('header', null, h('h2', null, title)), h('p.soft', null, t('This kind of queue does not record it.')));
  const length = Math.max(60, end - (history[0]?.[0] ?? end));
  const top = ceiling(Math.max(1, ...history.map((values) => values[column])));
  const x = (/** @type {Point} */ values) => (100 * (1 - (end - values[0]) / length)).toFixed(2);
  const curve = history.map((values) => `${x(values)},${(100 * (1 - values[column] / top)).toFixed(2)}`).join(' ');
  const last = history.at(-1);
  const pointed = history.find((values) => pointer !== null && Number(x(values)) >= pointer * 100);
  const shown = pointed ?? last;
  const onpointermove = (/** @type {PointerEvent} */ event) => {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    point((event.clientX - box.left) / box.width);
  };
  return h(`section.card.chart.${tone}`, { 'aria-label': title },
    h('header', null, h('h2', null, title), pointed && h('small', null, clock(pointed[0])),
      h('strong', null, shown ? label(shown[column]) : NONE, h('small', null, unit))),
    h('div.plot', null, levels(top, label),
      h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', onpointermove, onpointerleave: () => point(null) },
        h('linearGradient', { id: `fade-${tone}`, x2: 0, y2: 1 }, h('stop', { 'stop-opacity': 0.28 }), h('stop', { offset: 1, 'stop-opacity': 0.02 })),
        h('path.rules', { d: 'M0 0H100M0 50H100M0 100H100' }),
        last && h('path', { d: `M${x(history[0])},100 ${curve} ${x(last)},100`, style: `fill: url(#fade-${tone})` }),
        last && h('path.curve', { d: `M${curve}` }),
        pointed && h('path.pointer', { d: `M${x(pointed)} 0V100` })),
      times([end - length, end - length / 2, end].map(clock))));
}

/** @param {Overview} overview @param {Queue} [queue] the one that the history is of */
export function liveCharts({ history, time }, queue) {
  const end = history.at(-1)?.[0] ?? time;
  return h('div.thirds', null,
    chart(history, end, { column: 1, tone: 'accent', title: t('Throughput'), unit: t(' jobs/s'), label: rate, isUnknown: queue?.done === null }),
    chart(history, end, { column: 2, tone: 'dead', title: t('Failures'), unit: t(' jobs/s'), label: rate, isUnknown: queue?.failed === null }),
    chart(history, end, { column: 3, tone: 'ready', title: t('Lateness'), unit: '', label: span, isUnknown: queue && isRabbit(queue.store) }));
}

/** @param {number[]} minutes jobs that fall due in each of the coming minutes @param {number} start Unix seconds */
export function dueChart(minutes, start) {
  const top = ceiling(Math.max(2, ...minutes));
  const at = (/** @type {number} */ minute) => clock(start + 60 * minute).slice(0, 5);
  const bar = (/** @type {number} */ jobs, /** @type {number} */ minute) =>
    h('i', { title: `${at(minute)}: ${count(jobs)}`, style: `height: ${jobs && Math.max(1, (100 * jobs) / top)}%` });
  return h('div.plot.tall.delayed', null, levels(top, short), h('div.bars', null, minutes.map(bar)), times([t('now'), ...[15, 30, 45, 60].map(at)]));
}
