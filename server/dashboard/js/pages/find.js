// Finds a job by its id in every store. When no job has that id, it reads through the jobs for the text.

import { get, reason, isRabbit } from '../api.js';
import { app, attempt, queueLink } from '../app.js';
import { h } from '../dom.js';
import { count, stateName } from '../format.js';
import { t } from '../language.js';
import { banner, button, empty, heading, pill, table, th } from '../parts/basics.js';
import { jobRow, showJob } from '../parts/job.js';

const MOST_RESULTS = 50;

/** Every listing that holds jobs, the likeliest first. The delayed jobs of all topics are one listing. @param {Queue[]} queues */
function listings(queues) {
  return /** @type {State[]} */ (['dead', 'reserved', 'ready', 'delayed']).flatMap((state) => {
    const holding = queues.filter((queue) => queue[state] > 0 && (!isRabbit(queue.store) || state === 'dead'));
    const apart = holding.filter(({ store }) => store !== 'topics' || state !== 'delayed');
    return [...apart.map(({ store, name }) => ({ store, queue: name, state })), ...(apart.length < holding.length ? [{ store: 'topics', state }] : [])];
  });
}

/** @param {Record<string, string>} query @returns {Page} */
export function findPage({ text = '' }) {
  /** @type {Job[]} */
  let jobs = [];
  /** Where a job may be that was not found. @type {Set<string>} */
  const gaps = new Set();
  let [searching, byContent, isFirst, turn] = [true, false, true, 0];

  /** Each store apart, so that one which is slow or away holds up no other. @param {string} store @param {() => boolean} goOn */
  async function lookUp(store, goOn) {
    const found = await get('jobs/find', { id: text, store });
    if (!goOn()) return;
    jobs.push(...found.jobs);
    found.errors.forEach((/** @type {string} */ error) => gaps.add(error));
    if (isFirst && jobs.length === 1 && found.jobs.length === 1) showJob(jobs[0]);
    app.draw();
  }

  /** @param {() => boolean} goOn */
  async function readThrough(goOn) {
    for (const listing of listings((await get('overview')).queues)) {
      for (let from = '0'; from !== null && jobs.length < MOST_RESULTS && goOn();) {
        const found = await get('jobs', { ...listing, contains: text, from, limit: MOST_RESULTS - jobs.length })
          .catch((error) => (gaps.add(`${listing.store}: ${reason(error)}`), { jobs: [], next: null }));
        if (!goOn()) return;
        jobs.push(...found.jobs);
        from = found.next;
        if (found.jobs.length) app.draw();
      }
    }
  }

  async function load() {
    const own = ++turn;
    isFirst &&= own === 1;
    const goOn = () => own === turn && app.page === page;
    [jobs, searching] = [[], true];
    gaps.clear();
    try {
      if (!byContent) {
        const { stores } = app.overview ?? /** @type {Overview} */ (await get('overview'));
        await Promise.all(stores.map(({ name }) => lookUp(name, goOn)));
        if (!goOn()) return;
        byContent = isFirst && !jobs.length;
      }
      if (byContent) await readThrough(goOn);
    } finally {
      if (goOn()) searching = false;
    }
  }

  const row = (/** @type {Job} */ job) => jobRow(job, null, [
    h('td.wide', null, h('a.name', { href: queueLink(job.store, job.topic, job.state) }, job.topic)),
    h('td', null, pill(`lit.${job.state}`, stateName(job.state))),
  ]);

  function view() {
    const headings = [th(t('Id'), 'wide'), th(t('Queue'), 'wide'), th(t('State')), th(t('Body')), th(t('Attempts'), 'number.wide'), th(t('When'), 'wide'), th('')];
    const found = jobs.length >= MOST_RESULTS ? t('The first {0} matches', jobs.length) : t('Found: {0}', count(jobs.length));
    const tool = searching
      ? button('close', t('Stop'), () => (turn++, (searching = false), gaps.add(t('The search was stopped before its end.')), app.draw()))
      : !byContent && button('search', t('Search bodies and errors too'), () => ((byContent = true), attempt(load), app.draw()));
    const nothing = searching ? empty('search', t('Looking…')) : empty('search', t('No job matches'), t('A job that is done or cancelled leaves no record.'));
    return [
      heading(text, searching ? t('Looking…') : found, tool),
      h('div.stack.alerts', null, [...gaps].map((gap) => banner('warning', gap))),
      h('section.card', null, jobs.length ? table(headings, jobs.map(row)) : nothing),
    ];
  }

  const page = { load, view };
  return page;
}
