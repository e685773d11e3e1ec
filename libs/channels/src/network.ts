// How a channel reaches its platform: through HTTPS_PROXY, if that is set.
import type { Environment } from '@coppice/runtime';
import { proxySettings } from '@coppice/runtime/proxied-fetch';
import { type Dispatcher, EnvHttpProxyAgent, fetch as fetchWith, type RequestInit } from 'undici';

export interface Network {
  readonly fetch: typeof fetch;
  /** For a WebSocket. Unset without a proxy. */
  readonly dispatcher?: Dispatcher;
}

/** Throws if the variable is no proxy's URL. Plain http is only for loopback, and always goes there directly. */
export function networkOf(env: Environment): Network {
  const { proxy, noProxy } = proxySettings('https:', env);
  // The undici inside Node's own fetch can end the process when a server hangs up after a compressed body.
  if (!proxy) return { fetch: fetchWith as unknown as typeof fetch };
  const dispatcher = new EnvHttpProxyAgent({ httpProxy: '', httpsProxy: proxy, noProxy });
  const send = (url: string, init: RequestInit): unknown => fetchWith(url, { ...init, dispatcher });
  return { fetch: send as typeof fetch, dispatcher };
}
