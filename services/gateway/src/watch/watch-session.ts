// Sends a client a session's events and streamed text, in order and without gaps, or waits for an input's outcome.
import { executionDraft, sessionAgents, sessionDeltas, sessionEvents, sessionHoldups } from '@coppice/bus';
import {
  type AgentProgress,
  type Channel,
  Delta,
  type EventBatch,
  type GetInputResponse,
  type Holdup,
  type InputStatus,
  Outcome,
  required,
  type SessionPosition,
  type WaitForInputRequest,
  type WatchSessionRequest,
  type WatchSessionResponse,
} from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { isSameProgress, trackInput } from '@coppice/thread';
import type { Call } from '../gateway';
import { Inbox } from './inbox';

/** In rough bytes. A batch counts as the most that the store sends, which saves measuring each. */
const INBOX_CAPACITY = 4 * 1024 * 1024;
const BATCH_WEIGHT = 256 * 1024;
const DELTA_WEIGHT = 1024;
const DRAFT_QUERY_TIMEOUT_MS = 1000;

interface SessionListener {
  readonly inbox: Inbox<Notice>;
  close(): Promise<void>;
}

export async function* watchSession(
  call: Call,
  request: WatchSessionRequest,
): AsyncGenerator<WatchSessionResponse> {
  const listener = await listenToSession(call, request);
  try {
    // This makes the feed begin with a read from the store.
    listener.inbox.markMissed();
    yield* new SessionFeed(call, request).follow(listener.inbox);
  } finally {
    await listener.close();
  }
}

/** Call this before the first read from the store, so that no event is lost between the two. */
async function listenToSession(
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
          bus.subscribe(sessionAgents(sessionId), (agent) => inbox.push({ agent }, DELTA_WEIGHT)),
        ]),
  ]);
  const removeReconnectListener = bus.onReconnect(() => inbox.markMissed());
  return {
    inbox,
    async close() {
      removeReconnectListener();
      await Promise.all(subscriptions.map((subscription) => subscription.close()));
    },
  };
}

/** Waits for an input's outcome. `submit`, if given, runs once the subscription is open, and supplies the first status. */
export async function waitForInput(
  call: Call,
  request: WaitForInputRequest,
  submit?: () => Promise<GetInputResponse>,
): Promise<InputStatus> {
  const read = (): Promise<GetInputResponse> =>
    retryWhileUnavailable(() => call.inputs.getInput(request, call.asCaller), call.signal);
  const listener = await listenToSession(call, { sessionId: request.sessionId, eventsOnly: true });
  try {
    for (let response = await (submit ?? read)(); ; response = await read()) {
      const stored = required(response.status, 'the status');
      if (stored.outcome !== Outcome.UNSPECIFIED) return stored;

      const followed = await followToOutcome(call, listener, stored);
      // Events don't carry all that the other outcomes come with, such as a cleared input's message.
      if (followed.outcome === Outcome.COMPLETED && followed.answer !== '') return followed;
    }
  } finally {
    await listener.close();
  }
}

async function followToOutcome(
  call: Call,
  { inbox }: SessionListener,
  from: InputStatus,
): Promise<InputStatus> {
  let status = from;
  const { id: sessionId, cursor } = required(from.session, 'the session');
  for await (const { item } of new SessionFeed(call, { sessionId, cursor, eventsOnly: true }).follow(inbox)) {
    if (item?.$case === 'event') status = trackInput(status, item.event);
    if (status.outcome !== Outcome.UNSPECIFIED) return status;
  }
  throw call.signal.reason;
}

type Notice =
  | { batch: EventBatch }
  | { delta: Delta }
  | { holdup: Holdup }
  | { agent: AgentProgress }
  | { position: SessionPosition | undefined };

type Items = AsyncGenerator<WatchSessionResponse>;

/**
 * Tracks what one watcher has been sent. The bus may lose, repeat or reorder messages, so this sends only the next
 * one in order, and fetches what is missing: events from the store, and draft text from the runner.
 */
class SessionFeed {
  #cursor: number;
  #heldUpAtCursor: number | undefined;
  #hasSentDeltaSinceHeartbeat = false;
  #draft = { id: 0, executionId: '', sentBytes: new Map<Channel, number>() };
  /** By its session's id: each agent that the run waits for, with the latest that is known of it. */
  #agents = new Map<string, AgentProgress | undefined>();
  readonly #call: Call;
  readonly #request: WatchSessionRequest;

  constructor(call: Call, request: WatchSessionRequest) {
    this.#call = call;
    this.#request = request;
    this.#cursor = request.cursor;
  }

  async *follow(inbox: Inbox<Notice>): Items {
    for await (const received of inbox) {
      if (received.kind === 'notice') yield* this.#onNotice(received.notice);
      else if (received.kind === 'missed') yield* this.#onPosition(undefined);
      // The answer comes as a notice, so that no text waits for the store.
      else void this.#call.positions.of(this.#request.sessionId).then((position) => inbox.push({ position }));
    }
  }

  #onNotice(notice: Notice): Items | Generator<WatchSessionResponse> {
    if ('delta' in notice) return this.#onDelta(notice.delta);
    if ('batch' in notice) return this.#onBatch(notice.batch);
    if ('agent' in notice) return this.#onAgent(notice.agent);
    return 'holdup' in notice ? this.#onHoldup(notice.holdup) : this.#onPosition(notice.position);
  }

  /** Fetches whatever may have been lost, which is anything if the position is unknown, and sends a heartbeat. */
  async *#onPosition(position: SessionPosition | undefined): Items {
    const isCurrent = position?.committedCursor === this.#cursor && position.draftId === this.#draft.id;
    if (!isCurrent || this.#agents.size > 0) yield* this.#readEvents();
    // While text is coming, its next piece shows any gap.
    const isStreaming = isCurrent && this.#hasSentDeltaSinceHeartbeat;
    if (!this.#request.eventsOnly && !isStreaming) yield* this.#readDraft();
    this.#hasSentDeltaSinceHeartbeat = false;
    yield { item: { $case: 'heartbeat', heartbeat: this.#cursor } };
  }

  async *#onBatch(batch: EventBatch): Items {
    yield* this.#sendEvents(batch);
    if (this.#cursor < batch.committedCursor) yield* this.#readEvents();
  }

  async *#onDelta(delta: Delta): Items {
    // A draft's id is the cursor at which it began. A higher one means that earlier events haven't arrived yet.
    if (delta.draftId > this.#cursor) yield* this.#readEvents();
    if (delta.draftId === this.#draft.id && delta.offset > this.#sentBytes(delta.channel))
      yield* this.#readDraft();
    if (this.#takeDelta(delta)) yield { item: { $case: 'delta', delta } };
  }

  /** Runners repeat a holdup for watchers that join late. Each watcher is told once. */
  *#onHoldup(holdup: Holdup): Generator<WatchSessionResponse> {
    if (this.#heldUpAtCursor === this.#cursor) return;
    this.#heldUpAtCursor = this.#cursor;
    yield { item: { $case: 'holdup', holdup } };
  }

  *#onAgent(agentProgress: AgentProgress): Generator<WatchSessionResponse> {
    const { sessionId, cursor } = agentProgress;
    const known = this.#agents.get(sessionId);
    if (!this.#agents.has(sessionId) || cursor <= (known?.cursor ?? 0)) return;
    this.#agents.set(sessionId, agentProgress);
    if (!isSameProgress(agentProgress, known)) yield { item: { $case: 'agentProgress', agentProgress } };
  }

  #awaitAgents(agents: readonly { sessionId: string }[]): void {
    this.#agents = new Map(agents.map(({ sessionId }) => [sessionId, this.#agents.get(sessionId)]));
  }

  async *#readEvents(): Items {
    const { store, asCaller, signal } = this.#call;
    let batch: EventBatch;
    do {
      const request = { sessionId: this.#request.sessionId, cursor: this.#cursor };
      batch = required(
        (await retryWhileUnavailable(() => store.readEvents(request, asCaller), signal)).batch,
        'the batch',
      );
      yield* this.#sendEvents(batch);
    } while (this.#cursor < batch.committedCursor);
    if (this.#request.eventsOnly) return;
    this.#awaitAgents(batch.agents);
    for (const agent of batch.agents) yield* this.#onAgent(agent);
  }

  *#sendEvents({
    events,
    committedCursor,
    draftId,
    executionId,
    holdup,
  }: EventBatch): Generator<WatchSessionResponse> {
    for (const event of events) {
      if (event.cursor !== this.#cursor + 1) continue;
      this.#cursor = event.cursor;
      if (event.change?.$case === 'run') this.#awaitAgents(event.change.run.agents);
      yield { item: { $case: 'event', event } };
    }
    if (committedCursor === this.#cursor && draftId !== this.#draft.id)
      this.#draft = { id: draftId, executionId, sentBytes: new Map() };
    if (holdup && committedCursor === this.#cursor && !this.#request.eventsOnly)
      yield* this.#onHoldup(holdup);
  }

  /** If the runner doesn't answer, the next gap or heartbeat asks again, and the entry brings the text anyway. */
  async *#readDraft(): Items {
    const { id: draftId, executionId, sentBytes } = this.#draft;
    for (let more = draftId !== 0; more;) {
      const known = [...sentBytes].map(([channel, offset]) => Delta.create({ channel, offset }));
      const reply = await this.#call.bus.ask(
        executionDraft(executionId),
        { draftId, known },
        DRAFT_QUERY_TIMEOUT_MS,
      );
      for (const delta of reply?.deltas ?? [])
        if (this.#takeDelta(delta)) yield { item: { $case: 'delta', delta } };
      more = reply?.more ?? false;
    }
  }

  /** Whether it is the next to send. If so, it counts as sent. */
  #takeDelta(delta: Delta): boolean {
    if (delta.draftId !== this.#draft.id || delta.offset !== this.#sentBytes(delta.channel)) return false;
    this.#draft.sentBytes.set(delta.channel, delta.offset + Buffer.byteLength(delta.text));
    this.#hasSentDeltaSinceHeartbeat = true;
    return true;
  }

  #sentBytes(channel: Channel): number {
    return this.#draft.sentBytes.get(channel) ?? 0;
  }
}
