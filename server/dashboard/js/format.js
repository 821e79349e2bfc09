// Numbers, times and bodies, as people read them.

import { now } from './app.js';
import { language, t } from './language.js';

export const NONE = '–';
const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export const count = WHOLE.format;
export const short = SHORT.format;

/** @param {number | null} value */
export const rate = (value) => (value === null ? NONE : value < 100 ? short(value) : count(value));

/** @param {number} seconds */
export function span(seconds) {
  if (seconds === 0) return '0';
  if (seconds < 0.9995) return t('{0} ms', count(seconds * 1000));
  if (seconds < 90) return t('{0} s', seconds < 10 ? short(seconds) : count(seconds));
  if (seconds < 5400) return t('{0} min', count(seconds / 60));
  return seconds < 172_800 ? t('{0} h', short(seconds / 3600)) : t('{0} d', short(seconds / 86_400));
}

/** @param {number} time Unix seconds */
export function relative(time) {
  const ahead = Math.round(time - now());
  return ahead === 0 ? t('now') : ahead > 0 ? t('in {0}', span(ahead)) : t('{0} ago', span(-ahead));
}

/** @param {number} time Unix seconds */
export const clock = (time) => new Date(time * 1000).toTimeString().slice(0, 8);

/** @param {number} time Unix seconds */
export const moment = (time) => new Date(time * 1000).toLocaleString(language(), { dateStyle: 'medium', timeStyle: 'long', hourCycle: 'h23' });

/** @param {State} state */
export const stateName = (state) => ({ delayed: t('Delayed'), ready: t('Ready'), reserved: t('Running'), dead: t('Dead') })[state];

/** @type {State[]} */
export const STATES = ['delayed', 'ready', 'reserved', 'dead'];

/**
 * Indents JSON without decoding it, which would round a long order number. Other text stays as it is.
 * @param {string} text
 */
export function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const line = () => `\n${'  '.repeat(Math.min(depth, 20))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (token === '{' || token === '[') return depth++, token + line();
    if (token === '}' || token === ']') return depth--, line() + token;
    // PHP writes Chinese as \u escapes.
    if (token.startsWith('"')) return JSON.stringify(JSON.parse(token));
    return token === ',' ? token + line() : token === ':' ? ': ' : token.trim();
  });
}
