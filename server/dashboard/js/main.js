// The frame around the pages, and the way from an address to one.

import { session } from './api.js';
import { app, link, poll, reload, route } from './app.js';
import { h, patch } from './dom.js';
import { language, switchLanguage, t } from './language.js';
import { consumersPage } from './pages/consumers.js';
import { findPage } from './pages/find.js';
import { healthPage } from './pages/health.js';
import { jobsPage } from './pages/jobs.js';
import { limitsPage } from './pages/limits.js';
import { overviewPage } from './pages/overview.js';
import { recurringPage } from './pages/recurring.js';
import { banner, iconButton, searchForm, withCode } from './parts/basics.js';
import { icon } from './parts/icons.js';

/** @type {Record<string, (query: Record<string, string>) => Page>} */
const PAGES = {
  overview: overviewPage,
  jobs: jobsPage,
  find: findPage,
  consumers: consumersPage,
  recurring: recurringPage,
  limits: limitsPage,
  health: healthPage,
};

const root = document.documentElement;
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const brand = () => [h('img', { src: 'dashboard/logo.svg', alt: '' }), h('span', null, 'Delayer')];

function menu() {
  const titles = { overview: t('Overview'), jobs: t('Jobs'), consumers: t('Consumers'), recurring: t('Recurring'), limits: t('Limits'), health: t('Health') };
  const current = route().name === 'find' ? 'jobs' : route().name;
  return h('nav.menu', null,
    Object.entries(titles).map(([name, title]) => h('a', { href: link(name), 'aria-current': name === current && 'page' }, icon(name), title)),
    app.overview && h('small', null, `Delayer ${app.overview.version}`, h('br'), app.overview.redis));
}

function top() {
  const isDark = root.dataset.theme === 'dark';
  const find = (/** @type {string} */ text) => {
    if (location.hash === link('find', { text })) open();
    else if (text) location.hash = link('find', { text });
  };
  return h('header.top', null,
    searchForm(t('Find a job by id or content'), route().query.text, find),
    h(`span.pill.lit.wide.${app.outage ? 'dead' : 'ok'}`, null, app.outage ? t('Offline') : t('Live')),
    h('button.quiet', { onclick: () => (switchLanguage(), app.draw()) }, language() === 'zh-CN' ? 'EN' : '中文'),
    iconButton(isDark ? 'sun' : 'moon', isDark ? t('Light theme') : t('Dark theme'), () => {
      localStorage.setItem('delayer.theme', isDark ? 'light' : 'dark');
      app.draw();
    }),
    iconButton('leave', t('Sign out'), () => signIn('')));
}

function shell() {
  const { page, overview, outage, error } = app;
  return h('div.shell', null, h('a.brand', { href: link('overview') }, brand()), top(), menu(),
    h('main', { 'data-key': location.hash },
      outage && banner('failure', t('The server does not answer: {0}', outage)),
      error && banner('failure', error),
      h('div.stack.alerts', null, ...(overview?.stores ?? []).flatMap((store) => (store.error ? [banner('failure', `${store.name}: ${store.error}`)] : []))),
      ...(page && overview ? page.view(overview) : [])));
}

function gate() {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    signIn(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get('token')).trim());
  };
  return h('form.card.stack.gate', { onsubmit }, h('div.brand', null, brand()),
    h('label.field', null, h('span', null, t('API token')),
      h('input', { name: 'token', type: 'password', required: true, autofocus: true, autocomplete: 'current-password' })),
    h('small', null, withCode(t('Run `delayer dashboard` on the server for a link that signs you in.'))),
    app.outage && banner('failure', t('That token was not accepted.')),
    h('button.primary', null, t('Sign in')));
}

/** @param {string} token */
function signIn(token) {
  session.token = token;
  Object.assign(app, { outage: '', overview: null });
  open();
}

function open() {
  if (location.hash.startsWith('#token=')) {
    session.token = decodeURIComponent(location.hash.slice('#token='.length));
    history.replaceState(null, '', link('overview'));
  }
  document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
  const { name, query } = route();
  app.page = (Object.hasOwn(PAGES, name) ? PAGES[name] : overviewPage)(query);
  if (app.overview) app.overview.history = [];
  if (session.token) reload();
  app.draw();
}

app.draw = () => {
  root.lang = language();
  root.dataset.theme = localStorage.getItem('delayer.theme') ?? (prefersDark.matches ? 'dark' : 'light');
  patch(/** @type {Element} */ (document.getElementById('app')), session.token ? shell() : gate());
};
prefersDark.onchange = app.draw;
addEventListener('hashchange', open);
document.addEventListener('visibilitychange', poll);
open();
