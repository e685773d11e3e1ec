import { pipeline, type Transform } from 'node:stream';
import { ReadableStream } from 'node:stream/web';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { type Dispatcher, EnvHttpProxyAgent, fetch, type RequestInit } from 'undici';

export type Fetch = typeof globalThis.fetch;

export interface StreamedRequest {
  readonly method: string;
  readonly headers: Headers;
  readonly body: string | Uint8Array | undefined;
  readonly signal: AbortSignal | undefined;
  /** Sees each piece of the response's body as it arrives, uncompressed. */
  readonly onChunk: (chunk: Uint8Array) => void;
}

export type FetchStream = (url: string | URL, request: StreamedRequest) => Promise<Response>;

/** Neither follows a redirect, which would carry the key's header to another host. */
export interface ConnectionPool {
  readonly fetch: Fetch;
  /**
   * For a model's replies, of which a runner may have thousands open. It costs far less than `fetch`. The server is
   * never made to wait, so read the body as it comes, or cancel it.
   */
  readonly fetchStream: FetchStream;
}

const STATUSES_WITHOUT_BODY = [204, 205, 304];
/** A body with more than this waiting has lost its reader. */
const MAX_UNREAD_BYTES = 16 * 1024 * 1024;
/** No compression is asked for, but some gateways use it anyway. */
const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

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
    let decoder: Transform | undefined;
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
    const onUnread = (): void => fail(new Error('The response is no longer read.'));
    const openBody = (): ReadableStream<Uint8Array> =>
      new ReadableStream<Uint8Array>(
        {
          start: (controller) => void (chunks = controller),
          cancel: onUnread,
        },
        { highWaterMark: MAX_UNREAD_BYTES, size: ({ length }) => length },
      );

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
          const init = { status, headers: pairs };
          if (STATUSES_WITHOUT_BODY.includes(status)) return resolve(new Response(null, init));
          decoder = DECODERS.get(String(received['content-encoding']).toLowerCase())?.();
          const content = decoder ? ReadableStream.from(decode(openBody(), decoder, onChunk)) : openBody();
          resolve(new Response(content as BodyInit, init));
        },
        onResponseData(_transfer, chunk) {
          if (hasEnded || !chunks) return;
          if (!decoder) onChunk(chunk);
          chunks.enqueue(chunk);
          if ((chunks.desiredSize ?? 0) < 0) onUnread();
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

async function* decode(
  body: AsyncIterable<Uint8Array>,
  decoder: Transform,
  onChunk: StreamedRequest['onChunk'],
): AsyncGenerator<Uint8Array> {
  // A failure of either comes out of the decoder.
  const chunks: AsyncIterable<Uint8Array> = pipeline(body, decoder, () => undefined);
  for await (const chunk of chunks) {
    onChunk(chunk);
    yield chunk;
  }
}
