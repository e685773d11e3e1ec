import { type Bus, executionDraft, sessionDeltas, type Subscription, type Topic } from '@coppice/bus';
import { Channel, type Delta, type DraftQuery, type DraftReply, type Run } from '@coppice/protocol';

const FLUSH_INTERVAL_MS = 20;
const MAX_REPLY_BYTES = 512 * 1024;
const DELTA_OVERHEAD_BYTES = 100;
/** A command can write without end. Watchers get this much live, and the rest of what is kept with the result. */
const MAX_TOOL_OUTPUT_BYTES = 2 * 1024 * 1024;
/** Up to 16,000 whole code points, which always fit in a bus message. */
const PIECE = /[^]{1,16000}/gu;
/** A provider may cut its stream between the two halves of a character. */
const FIRST_HALF_AT_END = /[\ud800-\udbff]$/;
const NO_DRAFT = 0;

/**
 * Flushes all of a worker's drafts together, at most once in each interval, and at once after a pause. Their deltas
 * then share the writes to each socket on their way, which cost more than the deltas do.
 */
export class DraftFlusher {
  readonly #waiting = new Set<Draft>();
  #timer: NodeJS.Timeout | undefined;
  #flushedAtMs = -Infinity;

  flushSoon(draft: Draft): void {
    this.#waiting.add(draft);
    if (this.#timer) return;
    const waitMs = this.#flushedAtMs + FLUSH_INTERVAL_MS - performance.now();
    if (waitMs > 0) this.#timer = setTimeout(() => this.#flush(), waitMs);
    else this.#flush();
  }

  #flush(): void {
    this.#timer = undefined;
    this.#flushedAtMs = performance.now();
    const drafts = [...this.#waiting];
    this.#waiting.clear();
    for (const draft of drafts) draft.flush();
  }
}

/** The text that an execution is streaming: sent as deltas, and kept for watchers that join late or miss some. */
export class Draft {
  #id = NO_DRAFT;
  #callId = '';
  #sent: Delta[] = [];
  #sentBytes = new Map<Channel, number>();
  #unsent = new Map<Channel, string>();
  readonly #topic: Topic<Delta>;
  #answering: Promise<Subscription> | undefined;
  readonly #bus: Bus;
  readonly #flusher: DraftFlusher;
  readonly #run: Pick<Run, 'id' | 'sessionId' | 'executionId'>;

  constructor(bus: Bus, flusher: DraftFlusher, run: Pick<Run, 'id' | 'sessionId' | 'executionId'>) {
    this.#bus = bus;
    this.#flusher = flusher;
    this.#run = run;
    this.#topic = sessionDeltas(run.sessionId);
  }

  begin(id: number, callId: string): void {
    this.#id = id;
    this.#callId = callId;
    this.#sent = [];
    this.#sentBytes = new Map();
    this.#unsent = new Map();
  }

  add(channel: Channel, text: string): void {
    if (this.#id === NO_DRAFT) return;
    if (channel === Channel.TOOL_OUTPUT && this.#bytesOf(channel) > MAX_TOOL_OUTPUT_BYTES) return;
    this.#unsent.set(channel, (this.#unsent.get(channel) ?? '') + text);
    this.#flusher.flushSoon(this);
  }

  flush(): void {
    if (this.#unsent.size === 0) return;
    const { id: runId, executionId } = this.#run;
    this.#answering ??= this.#bus.respond(executionDraft(executionId), (query) =>
      Promise.resolve(this.#missingDeltas(query)),
    );
    for (const [channel, unsent] of this.#unsent) {
      const whole = unsent.replace(FIRST_HALF_AT_END, '');
      if (whole === unsent) this.#unsent.delete(channel);
      else this.#unsent.set(channel, unsent.slice(-1));
      for (const text of whole.toWellFormed().match(PIECE) ?? []) {
        const offset = this.#bytesOf(channel);
        const delta = { runId, executionId, draftId: this.#id, channel, offset, text, callId: this.#callId };
        this.#sent.push(delta);
        this.#sentBytes.set(channel, offset + Buffer.byteLength(text));
        this.#bus.publish(this.#topic, delta);
      }
    }
  }

  async close(): Promise<void> {
    this.begin(NO_DRAFT, '');
    await (await this.#answering)?.close();
  }

  #bytesOf(channel: Channel): number {
    return this.#sentBytes.get(channel) ?? 0;
  }

  /** What was sent beyond what the asker has, with neighbouring pieces joined. */
  #missingDeltas({ draftId, known }: DraftQuery): DraftReply {
    const deltas: Delta[] = [];
    let bytes = 0;
    for (const delta of draftId === this.#id ? this.#sent : []) {
      if (delta.offset < (known.find(({ channel }) => channel === delta.channel)?.offset ?? 0)) continue;
      if (bytes > MAX_REPLY_BYTES) return { deltas, more: true };
      const last = deltas.at(-1);
      if (last?.channel === delta.channel) last.text += delta.text;
      else deltas.push({ ...delta });
      bytes += Buffer.byteLength(delta.text) + DELTA_OVERHEAD_BYTES;
    }
    return { deltas, more: false };
  }
}
