import { call, get } from '../api.js';
import { queueLink } from '../app.js';
import { h } from '../dom.js';
import { count, moment, NONE, relative } from '../format.js';
import { t } from '../language.js';
import { button, empty, heading, iconButton, notify, table, th } from '../parts/basics.js';
import { ask, confirmDeletion, field, fields, moreFields, numberOf, SECONDS } from '../parts/dialogs.js';
import { optionFields, optionsOf } from '../parts/push.js';
import { Shortlist } from '../parts/shortlist.js';

const path = (/** @type {string} */ name) => `recurring/${encodeURIComponent(name)}`;

/** @param {Recurring} [job] */
const edit = (job) => ask({
  title: job ? t('Edit {0}', job.name) : t('Add a recurring job'),
  content: [
    fields(
      field(t('Name'), 'name', job?.name, { required: true, readonly: Boolean(job) }),
      field(t('Topic'), 'topic', job?.topic, { required: true }),
      field(t('Cron expression'), 'cron', job?.cron, { placeholder: '30 2 * * *' }),
      field(t('Time zone'), 'timezone', job?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone),
      field(t('Or every so many seconds'), 'every', job?.every, { ...SECONDS, whole: true }),
      field(t('Body'), 'body', job?.body, { lines: true, required: true })),
    moreFields(optionFields(job?.options ?? {})),
  ],
  verb: t('Save'),
  submit(values) {
    const { name, topic, body, cron, timezone, every } = values;
    const schedule = { every: numberOf(every), ...(cron && { cron, timezone: timezone || undefined }) };
    return call('PUT', path(name), { topic, body, ...schedule, lifetime: job?.lifetime, options: { ...job?.options, ...optionsOf(values) } });
  },
});

/** @param {Recurring} job */
function row(job) {
  const remove = () => confirmDeletion(t('Delete {0}?', job.name), t('It is not pushed again.'), t('Delete'), () => call('DELETE', path(job.name)));
  const run = () => ask({
    title: t('Run {0} now?', job.name),
    content: [h('p.soft', null, t('One extra job is pushed. The schedule stays.'))],
    verb: t('Run now'),
    submit: async () => notify(t('Pushed {0}.', (await call('POST', `${path(job.name)}/run`)).id)),
    brief: true,
  });
  return h('tr', { 'data-key': job.name },
    h('td.fills', null, h('span.name.clip', null, job.name), h('span.clip.mono.soft', null, job.body?.slice(0, 300))),
    h('td.wide', null, h('a', { href: queueLink('topics', job.topic) }, job.topic)),
    h('td', null, job.cron ? [h('code', null, job.cron), h('small.clip', null, job.timezone)] : t('Every {0} s', job.every && job.every % 1 ? job.every : count(job.every ?? 0))),
    h('td.wide', null, job.next ? [relative(job.next), h('small.clip', null, moment(job.next))] : NONE),
    h('td.actions', null, iconButton('play', t('Run now'), run), iconButton('edit', t('Edit'), () => edit(job)), iconButton('trash', t('Delete'), remove, 'danger')));
}

/** @returns {Page} */
export function recurringPage() {
  /** @type {Recurring[] | null} */
  let jobs = null;
  const shortlist = new Shortlist(25);
  return {
    async poll() {
      jobs = await get('recurring');
    },
    view() {
      const { items, footer } = shortlist.of(jobs ?? []);
      const headings = [th(t('Name')), th(t('Topic'), 'wide'), th(t('Schedule')), th(t('Next run'), 'wide'), th('')];
      return [
        heading(t('Recurring jobs'), t('Each occurrence is pushed once, however many workers run.'), button('add', t('Add a recurring job'), () => edit(), 'primary')),
        jobs && h('section.card', null, jobs.length
          ? [h('header', null, shortlist.box()), table(headings, items.map(row)), footer]
          : empty('recurring', t('No recurring jobs yet'), t('Add one by cron expression or by interval.'))),
      ];
    },
  };
}
