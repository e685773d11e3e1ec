import { type Dispatcher, EnvHttpProxyAgent, fetch, type RequestInit } from 'undici';

export type Fetch = typeof globalThis.fetch;

export interface StreamedRequest {
  readonly method: string;
  readonly headers: Headers;
  readonly body: string | Uint8Array | undefined;
  readonly signal: AbortSignal | undefined;
  /** Sees each piece of the response's body as it arrives. */
  readonly onChunk: (chunk: Uint8Array) => void;
}

export type FetchStream = (url: string | URL, request: StreamedRequest) => Promise<Response>;

/** Neither follows a redirect, which would carry the key's header to another host. */
export interface ConnectionPool {
  readonly fetch: Fetch;
  /**
   * For a model's replies, of which a runner may have thousands open. It costs far less than `fetch`. The body is
   * neither compressed nor held back, so read it as it comes, or cancel it.
   */
  readonly fetchStream: FetchStream;
}

const STATUSES_WITHOUT_BODY = [204, 205, 304];

/** An empty `proxy` is none. */
export function poolThrough(proxy: string, noProxy: string): ConnectionPool {
  const dispatcher = new EnvHttpProxyAgent({
    httpProxy: proxy,
    httpsProxy: proxy,
    noProxy,
    // Plain http is forwarded, as curl does: many proxies tunnel only to port 443.
    proxyTunnel: false,
    connectTimeout: 0,
    headersTimeout: 0,
    bodyTimeout: 0,
  });
  const send = (url: string, init: RequestInit): unknown =>
    fetch(url, { ...init, dispatcher, redirect: 'manual' });
  return {
    fetch: send as Fetch,
    fetchStream: (url, request) => fetchStream(dispatcher, new URL(url), request),
  };
}

/** It fails with the errors that `fetch` would, since the providers' SDKs know those. */
function fetchStream(
  dispatcher: Dispatcher,
  { origin, pathname, search }: URL,
  { method, headers, body, signal, onChunk }: StreamedRequest,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    let transfer: Dispatcher.DispatchController | undefined;
    let chunks: ReadableStreamDefaultController<Uint8Array> | undefined;
    let hasEnded = false;

    const end = (): void => {
      hasEnded = true;
      signal?.removeEventListener('abort', onAbort);
    };
    const fail = (error: Error): void => {
      if (hasEnded) return;
      end();
      reject(error);
      chunks?.error(error);
      transfer?.abort(error);
    };
    const onAbort = (): void => fail(signal?.reason as Error);
    const openBody = (): ReadableStream<Uint8Array> =>
      new ReadableStream({
        start: (controller) => void (chunks = controller),
        cancel: () => fail(new Error('The response is no longer read.')),
      });

    signal?.addEventListener('abort', onAbort);
    dispatcher.dispatch(
      {
        origin,
        path: pathname + search,
        method,
        headers: { ...Object.fromEntries(headers), 'accept-encoding': 'identity' },
        body,
      },
      {
        onRequestStart(controller) {
          transfer = controller;
          if (hasEnded) controller.abort(signal?.reason as Error);
        },
        onResponseStart(_transfer, status, received) {
          if (status < 200) return;
          const pairs = Object.entries(received).map(([name, value]): [string, string] => [
            name,
            String(value),
          ]);
          resolve(
            new Response(STATUSES_WITHOUT_BODY.includes(status) ? null : openBody(), {
              status,
              headers: pairs,
            }),
          );
        },
        onResponseData(_transfer, chunk) {
          if (hasEnded || !chunks) return;
          onChunk(chunk);
          chunks.enqueue(chunk);
        },
        onResponseEnd() {
          if (!hasEnded) chunks?.close();
          end();
        },
        onResponseError(_transfer, cause) {
          transfer = undefined;
          fail(new TypeError(chunks ? 'terminated' : 'fetch failed', { cause }));
        },
      },
    );
  });
}
