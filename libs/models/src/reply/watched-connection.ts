import type { FetchStream } from '@coppice/runtime/proxied-fetch';
import { parseJson } from '@coppice/thread';
import { z } from 'zod';
import { NO_KEY } from '../apis/api';

const MAX_ERROR_BODY_BYTES = 64 * 1024;
/** An error's event may come in pieces, and be followed by usage and `[DONE]`. */
const KEPT_CHUNKS = 8;
/** A connection that shows life may go this many times the stall timeout without any of the reply. */
export const LIVE_WAIT_FACTOR = 10;
const KEY_HEADERS = ['authorization', 'x-api-key', 'x-goog-api-key', 'api-key'];

const streamedError = z.object({ error: z.object({ code: z.int().min(400).max(599) }) });

export interface ErrorResponse {
  readonly status: number;
  readonly headers: Headers;
  readonly body: string;
}

/** The HTTP side of one request: what pi-ai reduces to a message, and whether anything is still arriving. */
export class WatchedConnection {
  #errorResponse: ErrorResponse | undefined;
  readonly #lastChunks: Uint8Array[] = [];
  /** Why no response came. */
  networkError: unknown;
  /** Of the response. AWS's SDK doesn't use our fetch, so they are all that is known of its errors. */
  headers: Headers | undefined;
  readonly #silence: NodeJS.Timeout;
  readonly #noProgress: NodeJS.Timeout;
  readonly #send: FetchStream;

  constructor(send: FetchStream, stallTimeoutMs: number, onStall: (isAlive: boolean) => void) {
    this.#send = send;
    this.#silence = setTimeout(onStall, stallTimeoutMs, false);
    this.#noProgress = setTimeout(onStall, stallTimeoutMs * LIVE_WAIT_FACTOR, true);
  }

  readonly fetch: typeof fetch = async (url, { method = 'GET', body, signal, ...init } = {}) => {
    if (url instanceof Request || !(!body || typeof body === 'string' || body instanceof Uint8Array))
      throw new TypeError("A model's request must be a URL with text or bytes.");
    const headers = new Headers(init.headers);
    for (const name of KEY_HEADERS) if (headers.get(name)?.endsWith(NO_KEY)) headers.delete(name);
    const onChunk = (chunk: Uint8Array): void => {
      this.sawLife();
      if (this.#lastChunks.push(chunk) > KEPT_CHUNKS) this.#lastChunks.shift();
    };
    const request = { method, headers, body: body || undefined, signal: signal ?? undefined, onChunk };
    const response = await this.#send(url, request).catch((error: unknown) => {
      this.networkError = error;
      throw error;
    });
    this.sawLife();
    if (response.ok) return response;
    this.#errorResponse = {
      status: response.status,
      headers: response.headers,
      body: await readStart(response.body),
    };
    throw new Error(`HTTP ${response.status}`);
  };

  /** A gateway that has sent its 200 already gives the error's status in the event that ends the stream. */
  get errorResponse(): ErrorResponse | undefined {
    if (this.#errorResponse) return this.#errorResponse;
    const events = Buffer.concat(this.#lastChunks)
      .toString()
      .split('\n')
      .map((line) => line.replace(/^data:/, ''));
    for (const body of events) {
      const status = streamedError.safeParse(parseJson(body)).data?.error.code;
      if (status) return { status, headers: new Headers(), body };
    }
    return undefined;
  }

  sawHeaders(headers: Record<string, string>): void {
    this.headers = new Headers(headers);
  }

  /** While a model thinks, a ping or a comment may be all that comes. */
  sawLife(): void {
    this.#silence.refresh();
  }

  sawProgress(): void {
    this.#silence.refresh();
    this.#noProgress.refresh();
  }

  close(): void {
    clearTimeout(this.#silence);
    clearTimeout(this.#noProgress);
  }
}

async function readStart(body: AsyncIterable<Uint8Array> | null): Promise<string> {
  let bytes = Buffer.alloc(0);
  try {
    for await (const chunk of body ?? []) {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length >= MAX_ERROR_BODY_BYTES) break;
    }
  } catch {
    // The status says more than the break in its body.
  }
  return bytes.toString();
}
