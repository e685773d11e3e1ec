import { sessionDeltas, sessionEvents, sessionHoldups } from '@coppice/bus';
import type { WatchSessionRequest, WatchSessionResponse } from '@coppice/protocol';
import type { Call } from '../gateway';
import { Inbox } from './inbox';
import { type Notice, SessionFeed } from './session-feed';

/** In rough bytes. A batch counts as the most that the store sends, which saves measuring each. */
const INBOX_CAPACITY = 4 * 1024 * 1024;
const BATCH_WEIGHT = 256 * 1024;
const DELTA_WEIGHT = 1024;

export interface SessionListener {
  readonly inbox: Inbox<Notice>;
  close(): Promise<void>;
}

export async function* followSession(
  call: Call,
  request: WatchSessionRequest,
): AsyncGenerator<WatchSessionResponse> {
  const listener = await listenToSession(call, request);
  try {
    listener.inbox.miss();
    yield* new SessionFeed(call, request).follow(listener.inbox);
  } finally {
    await listener.close();
  }
}

/** Listening must begin before the first read, so that nothing falls between the two. */
export async function listenToSession(
  { bus, signal }: Call,
  { sessionId, eventsOnly }: Omit<WatchSessionRequest, 'cursor'>,
): Promise<SessionListener> {
  const inbox = new Inbox<Notice>(INBOX_CAPACITY, signal);
  const subscriptions = await Promise.all([
    bus.subscribe(sessionEvents(sessionId), (batch) => inbox.push({ batch }, BATCH_WEIGHT)),
    ...(eventsOnly
      ? []
      : [
          bus.subscribe(sessionDeltas(sessionId), (delta) =>
            inbox.push({ delta }, DELTA_WEIGHT + 2 * delta.text.length),
          ),
          bus.subscribe(sessionHoldups(sessionId), (holdup) => inbox.push({ holdup }, DELTA_WEIGHT)),
        ]),
  ]);
  const stopHearingReconnects = bus.onReconnect(() => inbox.miss());
  return {
    inbox,
    async close() {
      stopHearingReconnects();
      await Promise.all(subscriptions.map((subscription) => subscription.close()));
    },
  };
}
