import {
  CoppiceError,
  ProblemCode,
  type WatchSessionRequest,
  type WatchSessionResponse,
} from '@coppice/protocol';
import type { Link } from './link';
import { createUnseenTextFilter } from './unseen-text';

export type WatchItem = NonNullable<WatchSessionResponse['item']>;

export interface WatchOptions {
  /** Ends the watch, which then throws the signal's reason. */
  readonly signal?: AbortSignal;
  /** Runs before each new try. If it fails as UNAVAILABLE, so has that try. */
  readonly beforeReconnect?: () => Promise<unknown>;
  /** A stream that says nothing for this long is taken for dead. */
  readonly silenceMs?: number;
}

/** Three heartbeats missed, and a margin. */
const DEFAULT_SILENCE_MS = 17_000;

/** A session's events after a cursor, and its deltas, with no gap and no repeat across reconnects. */
export async function* watchSession(
  link: Link,
  request: Pick<WatchSessionRequest, 'sessionId'> & Partial<WatchSessionRequest>,
  options: WatchOptions = {},
): AsyncGenerator<WatchItem, never> {
  const outage = link.outage();
  const unseenPartOf = createUnseenTextFilter();
  let cursor = request.cursor ?? 0;
  for (let isRepeat = false; ; isRepeat = true) {
    try {
      if (isRepeat) await options.beforeReconnect?.();
      for await (const item of watchOnce(link, { ...request, cursor }, options)) {
        outage.end();
        if (item.$case === 'event') cursor = item.event.cursor;
        if (item.$case !== 'delta') {
          yield item;
          continue;
        }
        const delta = unseenPartOf(item.delta);
        if (delta) yield { $case: 'delta', delta };
      }
    } catch (error) {
      options.signal?.throwIfAborted();
      await outage.rideOut(error, options.signal).catch((lasting: unknown) => {
        options.signal?.throwIfAborted();
        throw lasting;
      });
    }
  }
}

async function* watchOnce(
  link: Link,
  request: Partial<WatchSessionRequest>,
  { signal, silenceMs = DEFAULT_SILENCE_MS }: WatchOptions,
): AsyncGenerator<WatchItem, never> {
  signal?.throwIfAborted();
  const call = new AbortController();
  const endCall = (): void => call.abort();
  signal?.addEventListener('abort', endCall);
  let silence = setTimeout(endCall, silenceMs);
  try {
    for await (const { item } of link.client.watch.watchSession(request, { signal: call.signal })) {
      // The time that the reader takes is not the gateway's silence.
      clearTimeout(silence);
      if (item) yield item;
      silence = setTimeout(endCall, silenceMs);
    }
  } catch (error) {
    if (!call.signal.aborted) throw error;
  } finally {
    clearTimeout(silence);
    signal?.removeEventListener('abort', endCall);
  }
  throw new CoppiceError(ProblemCode.UNAVAILABLE, `The gateway at ${link.endpoint.address} has gone silent.`);
}
