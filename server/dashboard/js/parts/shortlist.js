// A long list, filtered by name and shown a page at a time.

import { app } from '../app.js';
import { count } from '../format.js';
import { t } from '../language.js';
import { pager, searchBox } from './basics.js';

export class Shortlist {
  filter = '';
  first = 0;

  /** @param {number} size */
  constructor(size) {
    this.size = size;
  }

  box() {
    const oninput = (/** @type {{target: HTMLInputElement}} */ event) => this.show(0, event.target.value.trim().toLowerCase());
    return searchBox(t('Filter by name'), { oninput });
  }

  /** @param {number} first @param {string} [filter] */
  show(first, filter = this.filter) {
    Object.assign(this, { first, filter });
    app.draw();
  }

  /** @template {{name: string}} T @param {T[]} all */
  of(all) {
    const matching = all.filter((item) => item.name.toLowerCase().includes(this.filter));
    const first = this.first < matching.length ? this.first : 0;
    const end = Math.min(first + this.size, matching.length);
    const footer = matching.length > this.size && pager(
      t('{0} to {1} of {2}', count(first + 1), count(end), count(matching.length)),
      first > 0 && (() => this.show(first - this.size)),
      end < matching.length && (() => this.show(end)));
    return { items: matching.slice(first, end), footer };
  }
}
