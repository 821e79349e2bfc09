// Confirmations and forms. A refusal is shown inside the dialog, and what was typed stays.

import { reason } from '../api.js';
import { reload } from '../app.js';
import { h } from '../dom.js';
import { t } from '../language.js';
import { banner } from './basics.js';

/** @typedef {Record<string, string>} Values */

/** @param {string} style @param {string} label @param {HTMLElement} content */
export function openDialog(style, label, content) {
  const dialog = /** @type {HTMLDialogElement} */ (h(`dialog.${style}`, { 'aria-label': label }, content));
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {object} terms
 * @param {string} terms.title
 * @param {Child[]} terms.content
 * @param {string} terms.verb
 * @param {(values: Values, dialog: HTMLDialogElement) => Promise<unknown>} terms.submit
 * @param {boolean} [terms.brief]
 * @param {boolean} [terms.danger]
 */
export function ask({ title, content, verb, submit, brief, danger }) {
  const refusal = h('div.alerts');
  const proceed = h(`button.primary.${danger ? 'danger' : ''}`, null, verb);
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    proceed.toggleAttribute('disabled', true);
    try {
      await submit(/** @type {Values} */ (Object.fromEntries(new FormData(/** @type {HTMLFormElement} */ (event.target)))), dialog);
      document.querySelectorAll('dialog').forEach((open) => open.close());
    } catch (error) {
      refusal.replaceChildren(banner('failure', reason(error)));
      proceed.toggleAttribute('disabled', false);
    }
    reload();
  };
  const back = h('button', { type: 'button', onclick: () => dialog.close() }, t('Back'));
  const form = h('form.stack', { onsubmit }, h('h2', null, title), ...content, refusal, h('footer', null, back, proceed));
  const dialog = openDialog(brief ? 'brief' : '', title, form);
}

/** @param {string} title @param {string} consequence @param {string} verb @param {() => Promise<unknown>} submit */
export const confirmDeletion = (title, consequence, verb, submit) =>
  ask({ title, content: [h('p.soft', null, consequence)], verb, submit, brief: true, danger: true });

/**
 * @param {string} label
 * @param {string} name
 * @param {unknown} value
 * @param {{hint?: string, whole?: boolean, lines?: boolean, choices?: Record<string, string>, [attribute: string]: any}} [options]
 */
export function field(label, name, value, { hint, whole, lines, choices, ...attributes } = {}) {
  const text = String(value ?? '');
  const options = Object.entries(choices ?? {}).map(([choice, title]) => h('option', { value: choice, selected: choice === text }, title));
  const common = { name, autocomplete: 'off', 'aria-label': label, ...attributes };
  const control = choices ? h('select', common, options) : lines ? h('textarea', common, text) : h('input', { ...common, value: text });
  return h(`label.field.${whole || lines ? 'whole' : ''}`, null, h('span', null, label), control, hint && h('small', null, hint));
}

/** @param {...Child} children */
export const fields = (...children) => h('div.fields', null, ...children);

/** @param {...Child} children */
export const moreFields = (...children) => h('details', null, h('summary', null, t('More options')), fields(...children));

export const WHOLE_NUMBER = { type: 'number', min: 0 };
export const SECONDS = { type: 'number', min: 0, step: 'any' };

/** @param {string | undefined} text */
export const numberOf = (text) => (text ? Number(text) : undefined);
