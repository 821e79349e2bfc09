// The HTTP API. The token lasts as long as the tab.

/** @typedef {Record<string, string | number | null | undefined>} Query */

export const session = {
  get token() {
    return sessionStorage.getItem('delayer.token') ?? '';
  },
  set token(token) {
    sessionStorage.setItem('delayer.token', token);
  },
};

/** @param {Query} query */
export function queryString(query) {
  const text = String(new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))));
  return text && `?${text}`;
}

/**
 * @param {string} method
 * @param {string} path relative, so that a proxy may serve the dashboard under any prefix
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${session.token}` };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(60_000) });
  const reply = await response.json().catch(() => null);
  if (response.status === 401) session.token = '';
  if (!response.ok) throw new Error(reply?.message ?? `HTTP ${response.status}`);
  return reply;
}

/** @param {string} path @param {Query} [query] */
export const get = (path, query = {}) => call('GET', path + queryString(query));

/** Of such a store, only dead letters can be listed and changed. @param {string} store */
export const isRabbit = (store) => store.startsWith('rabbitmq');

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));
