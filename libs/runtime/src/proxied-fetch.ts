import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { LRUCache } from 'lru-cache';
import type { ConnectionPool, Fetch, FetchStream } from './fetch-through';
import type { Environment } from './session-environments';

export type { FetchStream };

/** One pool of connections for each proxy setting, shared by all sessions. An evicted one closes as it idles. */
const pools = new LRUCache<string, ConnectionPool>({ max: 16 });

/** A fetch that heeds the session's proxy variables, not the process's, and leaves all timing to its caller. */
export function proxiedFetch(baseUrl: string, env: Environment): Fetch {
  const pool = poolFor(baseUrl, env);
  return async (...request) => (await pool()).fetch(...request);
}

/** The same, for a model's replies. */
export function proxiedStream(baseUrl: string, env: Environment): FetchStream {
  const pool = poolFor(baseUrl, env);
  return async (...request) => (await pool()).fetchStream(...request);
}

/** Each is empty if its variable isn't set. */
export function proxySettings(baseUrl: string, env: Environment): { proxy: string; noProxy: string } {
  const proxy = proxyUrl(/^https:/i.test(baseUrl) ? 'HTTPS_PROXY' : 'HTTP_PROXY', env);
  return { proxy, noProxy: setting('NO_PROXY', env) };
}

/** undici takes a tenth of a second to load, and most processes never make a request. */
function poolFor(baseUrl: string, env: Environment): () => Promise<ConnectionPool> {
  const { proxy, noProxy } = proxySettings(baseUrl, env);
  const key = `${proxy} ${noProxy}`;
  const open = async (): Promise<ConnectionPool> => {
    const { poolThrough } = await import('./fetch-through');
    const pool = pools.get(key) ?? poolThrough(proxy, noProxy);
    pools.set(key, pool);
    return pool;
  };
  return async () => pools.get(key) ?? open();
}

function setting(variable: string, env: Environment): string {
  return (env[variable.toLowerCase()] || env[variable] || '').trim();
}

function proxyUrl(variable: string, env: Environment): string {
  const value = setting(variable, env);
  if (value === '') return '';
  const url = value.includes('://') ? value : `http://${value}`;
  if (/^https?:/i.test(url) && URL.canParse(url)) return url;
  throw new CoppiceError(
    ProblemCode.BAD_CONFIG,
    `${variable} must be an http or https URL, such as http://proxy:3128.`,
  );
}
