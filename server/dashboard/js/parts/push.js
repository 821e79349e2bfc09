// The form for a new job, and the options that it shares with recurring jobs.

import { call } from '../api.js';
import { t } from '../language.js';
import { notify } from './basics.js';
import { ask, field, fields, moreFields, numberOf, SECONDS, WHOLE_NUMBER } from './dialogs.js';

/** @param {Options} options */
export const optionFields = ({ priority, key, tries, backoff }) => [
  field(t('Priority'), 'priority', priority, { type: 'number', hint: t('Higher goes first') }),
  field(t('Ordering key'), 'key', key, { hint: t('Jobs of one key run in order') }),
  field(t('Tries'), 'tries', tries, WHOLE_NUMBER),
  field(t('Backoff'), 'backoff', JSON.stringify(backoff), { placeholder: '[15, 60, 300]', hint: t('Seconds') }),
];

/** @param {Record<string, string>} values @returns {Options} */
export function optionsOf({ priority, key, tries, backoff }) {
  const options = { priority: numberOf(priority), key: key || undefined, tries: numberOf(tries) };
  try {
    return { ...options, backoff: backoff ? JSON.parse(/^[\d.\s]+,/.test(backoff) ? `[${backoff}]` : backoff) : undefined };
  } catch {
    throw new Error(t('The backoff must be a number of seconds, or a list such as [15, 60, 300].'));
  }
}

/** @param {string} [topic] */
export const pushJob = (topic) => ask({
  title: t('Push a job'),
  content: [
    fields(
      field(t('Topic'), 'topic', topic, { required: true }),
      field(t('Id'), 'id', '', { placeholder: t('Random') }),
      field(t('Body'), 'body', '', { lines: true, required: true }),
      field(t('Delay in seconds'), 'delay', 0, SECONDS),
      field(t('If the id exists'), 'unique', '', { choices: { '': t('Replace that job'), true: t('Keep that job') } })),
    moreFields(optionFields({})),
  ],
  verb: t('Push'),
  async submit(values) {
    const { topic, id, body, delay, unique } = values;
    const job = await call('POST', 'jobs', { topic, id: id || undefined, body, delay: numberOf(delay), unique: unique ? true : undefined, ...optionsOf(values) });
    notify(job.result === 'ignored' ? t('{0} exists, and was kept.', job.id) : t('Pushed {0}.', job.id));
  },
});
