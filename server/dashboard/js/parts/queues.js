// The table of queues.

import { app, now, queueLink } from '../app.js';
import { h } from '../dom.js';
import { count, NONE, rate, relative, span, stateName, STATES } from '../format.js';
import { t } from '../language.js';
import { empty, pill, table } from './basics.js';
import { Shortlist } from './shortlist.js';

/** @typedef {State | 'name' | 'lateness' | 'done_rate'} Column */

/** Lateness from which a queue stands out, in seconds. */
const LATE = 60;
/** A store that is slow to read is read seldom. From this age in seconds, its figures say so. */
const STALE = 15;

/** @param {Queue} queue */
export const labels = ({ store, controls }) => [
  store !== 'topics' && pill('plain', store === 'rabbitmq' ? 'RabbitMQ' : store),
  controls?.paused && pill('warning', t('Paused')),
  Boolean(controls?.rate || controls?.concurrency) && pill('accent.wide', t('Limited')),
];

/** @param {Queue} queue */
function row(queue) {
  const { store, name, lateness } = queue;
  const cell = (/** @type {State} */ state) => {
    const style = !queue[state] ? 'faint' : state === 'dead' ? 'dead.toned.name' : '';
    return h(`td.number.${state === 'reserved' ? 'wide' : ''}`, null, h(`a.${style}`, { href: queueLink(store, name, state) }, count(queue[state])));
  };
  return h('tr', { 'data-key': `${store} ${name}` },
    h('td.fills', null, h('div.row', null, h('a.name.clip', { href: queueLink(store, name) }, name), labels(queue))),
    STATES.map(cell),
    h(`td.number.wide.${!lateness ? 'faint' : lateness >= LATE ? 'warning.toned.name' : ''}`, null, lateness ? span(lateness) : NONE),
    h(`td.number.wide.${queue.done_rate ? '' : 'faint'}`, null, rate(queue.done_rate)));
}

/** @param {number} size @param {Column} order @returns {(queues: Queue[]) => HTMLElement} */
export function queueTable(size, order = 'name') {
  const shortlist = new Shortlist(size);
  const sorter = (/** @type {Column} */ column, /** @type {string} */ title, style = 'number') =>
    h(`th.${style}`, { 'aria-sort': column === order && (column === 'name' ? 'ascending' : 'descending') },
      h('button', { onclick: () => ((order = column), app.draw()) }, title));
  return (queues) => {
    const column = order;
    const { items, footer } = shortlist.of(column === 'name' ? queues : [...queues].sort((a, b) => (b[column] ?? 0) - (a[column] ?? 0)));
    const headings = [
      sorter('name', t('Queue'), ''),
      STATES.map((state) => sorter(state, stateName(state), state === 'reserved' ? 'number.wide' : 'number')),
      sorter('lateness', t('Oldest ready'), 'number.wide'),
      sorter('done_rate', t('Jobs/s'), 'number.wide'),
    ];
    const stale = app.overview?.stores.filter(({ time }) => time && now() - time > STALE) ?? [];
    return h('section.card', { 'aria-label': t('Queues') },
      h('header', null, h('h2', null, t('Queues'), ' ', h('small', null, count(queues.length))),
        h('small', null, stale.map(({ name, time }) => t('{0} was read {1}', name, relative(time ?? 0))).join(' · ')),
        queues.length > 0 && shortlist.box()),
      queues.length ? table(headings, items.map(row)) : empty('jobs', t('No queues yet'), t('A queue appears here with its first job.')),
      footer);
  };
}
