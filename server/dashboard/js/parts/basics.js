// The small pieces that every page uses.

import { h } from '../dom.js';
import { t } from '../language.js';
import { icon } from './icons.js';

/** @param {string} tone @param {Child} text */
export const pill = (tone, text) => h(`span.pill.${tone}`, null, text);

/** @param {'warning' | 'failure'} tone @param {string} text */
export const banner = (tone, text) => h(`div.banner.${tone}`, { role: 'alert' }, icon(tone), text);

/** @param {string} picture @param {string} title @param {Child} [advice] */
export const empty = (picture, title, advice) => h('div.empty', null, icon(picture), h('h2', null, title), h('p', null, advice));

/** @param {string} title @param {Child} subtitle @param {...Child} tools */
export const heading = (title, subtitle, ...tools) =>
  h('div.row.heading', null, h('div.grow', null, h('h1', null, title), h('p.soft', null, subtitle)), h('div.row', null, ...tools));

/** @param {string} picture @param {string} label @param {() => unknown} onclick @param {string} [style] */
export const button = (picture, label, onclick, style = '') => h(`button.${style}`, { type: 'button', onclick }, icon(picture), label);

/** @param {string} picture @param {string} label @param {() => unknown} onclick @param {string} [style] */
export const iconButton = (picture, label, onclick, style = '') =>
  h(`button.quiet.${style}`, { type: 'button', title: label, 'aria-label': label, onclick }, icon(picture));

/** @param {Child[]} headings @param {HTMLElement[]} rows */
export const table = (headings, rows) =>
  h('div.scroll', null, h('table', null, h('thead', null, h('tr', null, ...headings)), h('tbody', null, rows)));

/** @param {string} title @param {string} [style] */
export const th = (title, style = '') => h(`th.${style}`, null, title);

/** @param {string} label @param {import('../dom.js').Attributes} attributes */
export const searchBox = (label, attributes) =>
  h('label.search', null, icon('search'),
    h('input', { type: 'search', name: 'text', placeholder: label, 'aria-label': label, autocomplete: 'off', ...attributes }));

/** @param {string} label @param {string | undefined} value @param {(text: string) => void} submit */
export function searchForm(label, value, submit) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    submit(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get('text')).trim());
  };
  return h('form', { role: 'search', onsubmit }, searchBox(label, { value, 'data-key': value }));
}

/** @param {string} label @param {(() => void) | false} previous @param {(() => void) | false} next */
export const pager = (label, previous, next) =>
  h('footer', null, h('small', null, label),
    h('button', { disabled: !previous, onclick: previous }, t('Previous')),
    h('button', { disabled: !next, onclick: next }, t('Next')));

/** One of our own sentences, with what is between backticks set as code. @param {string} sentence */
export const withCode = (sentence) => sentence.split('`').map((part, index) => (index % 2 ? h('code', null, part) : part));

/** @param {string} text */
export function notify(text) {
  const notice = h('p', null, text);
  document.getElementById('notices')?.replaceChildren(notice);
  setTimeout(() => notice.remove(), 6000);
}
