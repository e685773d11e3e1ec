import { sessionDeltas, sessionEvents, sessionHoldups } from '@coppice/bus';
import type { WatchSessionRequest, WatchSessionResponse } from '@coppice/protocol';
import type { Call } from '../gateway';
import { Inbox } from './inbox';
import { type Notice, SessionFeed } from './session-feed';

/** In rough bytes. A batch counts as the most that the store sends, which saves measuring each. */
const INBOX_CAPACITY = 4 * 1024 * 1024;
const BATCH_WEIGHT = 256 * 1024;
const DELTA_WEIGHT = 1024;

export async function* followSession(
  call: Call,
  request: WatchSessionRequest,
): AsyncGenerator<WatchSessionResponse> {
  const { bus } = call;
  const inbox = new Inbox<Notice>(INBOX_CAPACITY, call.signal);
  const feed = new SessionFeed(call, request);

  // Listening begins before the first read, so nothing falls between the two.
  const subscriptions = await Promise.all([
    bus.subscribe(sessionEvents(request.sessionId), (batch) => inbox.push({ batch }, BATCH_WEIGHT)),
    ...(request.eventsOnly
      ? []
      : [
          bus.subscribe(sessionDeltas(request.sessionId), (delta) =>
            inbox.push({ delta }, DELTA_WEIGHT + 2 * delta.text.length),
          ),
          bus.subscribe(sessionHoldups(request.sessionId), (holdup) => inbox.push({ holdup }, DELTA_WEIGHT)),
        ]),
  ]);
  const stopHearingReconnects = bus.onReconnect(() => inbox.miss());
  try {
    inbox.miss();
    for await (const wake of inbox) {
      if (wake.kind === 'notice') {
        yield* feed.onNotice(wake.notice);
      } else {
        yield* feed.catchUp();
        yield { item: { $case: 'heartbeat', heartbeat: feed.cursor } };
      }
    }
  } finally {
    stopHearingReconnects();
    await Promise.all(subscriptions.map((subscription) => subscription.close()));
  }
}
