// The open page, and the data that keeps it live.

import { get, queryString, reason, session } from './api.js';

const POLL_MILLISECONDS = 2000;

export const app = {
  /** @type {Page | null} */
  page: null,
  /** @type {Overview | null} */
  overview: null,
  /** Why the last look at the overview failed. */
  outage: '',
  /** Why the page could not load. */
  error: '',
  /** How far the server's clock is ahead of this one, in seconds. */
  skew: 0,
  draw() {},
};

export function route() {
  const { pathname, searchParams } = new URL(`route:${location.hash.slice(1)}`);
  return { name: pathname.slice(1) || 'overview', query: Object.fromEntries(searchParams) };
}

/** @param {string} name @param {import('./api.js').Query} [query] */
export const link = (name, query = {}) => `#/${name}${queryString(query)}`;

/** @param {string} store @param {string} queue @param {State} [state] */
export const queueLink = (store, queue, state) => link('jobs', { store, queue, state });

export const now = () => Date.now() / 1000 + app.skew;

let timer = 0;

/** A hidden tab asks for nothing. */
export async function poll() {
  clearTimeout(timer);
  if (!session.token || document.hidden) return;
  const [page, { store, queue }] = [app.page, route().query];
  try {
    const [overview] = await Promise.all([get('overview', { store, queue }), page?.poll?.()]);
    if (page !== app.page) return;
    Object.assign(app, { overview, outage: '', skew: overview.time - Date.now() / 1000 });
  } catch (error) {
    app.outage = reason(error);
  }
  clearTimeout(timer);
  timer = setTimeout(poll, POLL_MILLISECONDS);
  app.draw();
}

/** Runs a step of the open page, and shows its result or its error. @param {() => Promise<void> | undefined} step */
export async function attempt(step) {
  const page = app.page;
  app.error = '';
  try {
    await step();
  } catch (error) {
    if (page === app.page) app.error = reason(error);
  }
  app.draw();
}

export const reload = () => Promise.all([poll(), attempt(() => app.page?.load?.())]);
