// A job, as a row of a table and in full.

import { link, queueLink } from '../app.js';
import { h } from '../dom.js';
import { count, indented, moment, NONE, relative, stateName } from '../format.js';
import { t } from '../language.js';
import { act, actionsFor, reschedule } from './actions.js';
import { button, iconButton, pill, withCode } from './basics.js';
import { openDialog } from './dialogs.js';

/** @param {State} state */
export const timeTitle = (state) => ({ delayed: t('Due'), ready: t('Due'), reserved: t('Lease ends'), dead: t('Died') })[state];

/** @param {Job} job */
export const jobName = (job) => h('button.name.mono.clip', { onclick: () => showJob(job) }, job.id || NONE);

/** @param {Job} job @param {Child} before cells @param {Child} [between] cells */
export function jobRow(job, before, between) {
  const onclick = (/** @type {{target: Element}} */ event) => {
    if (!event.target.closest('button, a, .tick')) showJob(job);
  };
  return h('tr.opens', { 'data-key': job.handle, onclick },
    before,
    h('td.wide', null, jobName(job)),
    between,
    h('td.fills', null,
      h('div.narrow', null, jobName(job)),
      h('span.clip.mono.soft', null, job.body?.slice(0, 300) ?? t('{0} bytes of binary data', count(job.size))),
      job.error && h('small.clip.dead.toned', null, job.error.slice(0, 300))),
    h('td.number.wide', null, job.attempts),
    h('td.wide', { title: job.at && moment(job.at) }, job.at ? relative(job.at) : NONE),
    h('td.actions', null, actionsFor(job).map((action) => iconButton(action.icon, action.label, () => act(action, [job]), action.danger ? 'danger' : ''))));
}

/** @param {Job} job */
export function showJob(job) {
  /** @type {[string, Child][]} */
  const facts = [
    [t('Queue'), h('a.accent.toned', { href: queueLink(job.store, job.topic, job.state) }, job.topic)],
    [t('Store'), job.store],
    [timeTitle(job.state), job.at && `${moment(job.at)} (${relative(job.at)})`],
    [t('Attempts'), job.attempts],
    [t('Tries'), job.tries],
    [t('Backoff'), JSON.stringify(job.backoff)],
    [t('Priority'), job.priority],
    [t('Ordering key'), job.key],
    [t('Waits behind'), job.behind && h('a.accent.toned', { href: link('find', { text: job.behind }) }, job.behind)],
  ];
  const drawer = openDialog('drawer', job.id, h('div.stack', null,
    h('div.row', null, h('h2.grow', null, job.id), pill(`lit.${job.state}`, stateName(job.state)), iconButton('close', t('Close'), () => drawer.close())),
    h('div.row', null,
      actionsFor(job).map((action) => button(action.icon, action.label, () => act(action, [job]), action.danger ? 'danger' : 'primary')),
      job.state === 'delayed' && button('delayed', t('Reschedule'), () => reschedule(job))),
    h('dl.facts', null, facts.filter(([, value]) => value != null).map(([title, value]) => [h('dt', null, title), h('dd', null, value)])),
    job.error && h('section', null, h('h3', null, t('Last error')), h('pre.dead', null, job.error)),
    h('section', null,
      h('h3', null, t('Body'), ' ', h('small', null, job.body_base64 ? t('{0} bytes, in Base64', count(job.size)) : t('{0} bytes', count(job.size)))),
      h('pre', null, job.body_base64 ?? indented(job.body ?? '')),
      job.clipped && h('small', null, withCode(t('This is its start. `delayer find` prints all of it.'))))));
  drawer.addEventListener('click', (event) => event.target === drawer && event.offsetX < 0 && drawer.close());
}
