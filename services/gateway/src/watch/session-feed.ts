import { executionDraft } from '@coppice/bus';
import {
  type Channel,
  Delta,
  type EventBatch,
  type Holdup,
  required,
  type WatchSessionRequest,
  type WatchSessionResponse,
} from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import type { Call } from '../gateway';
import type { Inbox } from './inbox';

const DRAFT_QUERY_TIMEOUT_MS = 1000;

export type Notice = { batch: EventBatch } | { delta: Delta } | { holdup: Holdup };

type Items = AsyncGenerator<WatchSessionResponse>;

/**
 * What one watcher has been sent. The bus may lose, repeat or reorder anything; this passes on only what comes
 * next, and fetches what is missing: events from the store, and draft text from the runner.
 */
export class SessionFeed {
  private cursor: number;
  private heldUpAtCursor: number | undefined;
  private draft = { id: 0, executionId: '', sentBytes: new Map<Channel, number>() };

  constructor(
    private readonly call: Call,
    private readonly request: WatchSessionRequest,
  ) {
    this.cursor = request.cursor;
  }

  async *follow(inbox: Inbox<Notice>): Items {
    for await (const wake of inbox) {
      if (wake.kind === 'notice') {
        yield* this.onNotice(wake.notice);
      } else {
        yield* this.catchUp();
        yield { item: { $case: 'heartbeat', heartbeat: this.cursor } };
      }
    }
  }

  private async *catchUp(): Items {
    yield* this.readEvents();
    if (!this.request.eventsOnly) yield* this.readDraft();
  }

  private async *onNotice(notice: Notice): Items {
    if ('batch' in notice) yield* this.onBatch(notice.batch);
    else if ('delta' in notice) yield* this.onDelta(notice.delta);
    else yield* this.onHoldup(notice.holdup);
  }

  private async *onBatch(batch: EventBatch): Items {
    yield* this.sendEvents(batch);
    if (this.cursor < batch.committedCursor) yield* this.readEvents();
  }

  private async *onDelta(delta: Delta): Items {
    // A draft's id is the cursor at which it began, so this one has overtaken the events before it.
    if (delta.draftId > this.cursor) yield* this.readEvents();
    if (delta.draftId === this.draft.id && delta.offset > this.sentBytes(delta.channel))
      yield* this.readDraft();
    yield* this.sendDelta(delta);
  }

  /** Runners repeat a holdup for watchers that join late. Each watcher is told once. */
  private *onHoldup(holdup: Holdup): Generator<WatchSessionResponse> {
    if (this.heldUpAtCursor === this.cursor) return;
    this.heldUpAtCursor = this.cursor;
    yield { item: { $case: 'holdup', holdup } };
  }

  private async *readEvents(): Items {
    const { store, asCaller, signal } = this.call;
    let batch: EventBatch;
    do {
      const request = { sessionId: this.request.sessionId, cursor: this.cursor };
      batch = required(
        (await retryWhileUnavailable(() => store.readEvents(request, asCaller), signal)).batch,
        'the batch',
      );
      yield* this.sendEvents(batch);
    } while (this.cursor < batch.committedCursor);
  }

  private *sendEvents({
    events,
    committedCursor,
    draftId,
    executionId,
  }: EventBatch): Generator<WatchSessionResponse> {
    for (const event of events) {
      if (event.cursor !== this.cursor + 1) continue;
      this.cursor = event.cursor;
      yield { item: { $case: 'event', event } };
    }
    if (committedCursor === this.cursor && draftId !== this.draft.id)
      this.draft = { id: draftId, executionId, sentBytes: new Map() };
  }

  /** If the runner doesn't answer, the next gap or heartbeat asks again, and the entry brings the text anyway. */
  private async *readDraft(): Items {
    const { id: draftId, executionId, sentBytes } = this.draft;
    for (let more = draftId !== 0; more;) {
      const known = [...sentBytes].map(([channel, offset]) => Delta.create({ channel, offset }));
      const reply = await this.call.bus.ask(
        executionDraft(executionId),
        { draftId, known },
        DRAFT_QUERY_TIMEOUT_MS,
      );
      for (const delta of reply?.deltas ?? []) yield* this.sendDelta(delta);
      more = reply?.more ?? false;
    }
  }

  private *sendDelta(delta: Delta): Generator<WatchSessionResponse> {
    if (delta.draftId !== this.draft.id || delta.offset !== this.sentBytes(delta.channel)) return;
    this.draft.sentBytes.set(delta.channel, delta.offset + Buffer.byteLength(delta.text));
    yield { item: { $case: 'delta', delta } };
  }

  private sentBytes(channel: Channel): number {
    return this.draft.sentBytes.get(channel) ?? 0;
  }
}
