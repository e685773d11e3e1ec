import type { Codec } from '@coppice/protocol';

/** Broadcast to whoever listens now, at most once, and in order from any one publisher. */
export interface Topic<Message> {
  readonly subject: string;
  readonly codec: Codec<Message>;
}

export interface Query<Question, Reply> {
  readonly subject: string;
  readonly question: Codec<Question>;
  readonly reply: Codec<Reply>;
}

/** Each message goes to one consumer, and is kept until one has handled it. */
export interface WorkQueue<Message> {
  readonly name: string;
  readonly codec: Codec<Message>;
  /** A message replaces a waiting one with the same key, so repeats don't pile up while nobody consumes. */
  readonly keyOf: (message: Message) => string;
}

export interface Subscription {
  close(): Promise<void>;
}

/** NATS refuses more; the bus in process does too, so that both behave alike. */
export const MAX_BUS_MESSAGE_BYTES = 1_000_000;

/** Nothing on the bus is the truth, so sending never fails or waits: in an outage messages are lost. */
export interface Bus {
  publish<Message>(topic: Topic<Message>, message: Message): void;
  /** Resolves once later messages will arrive. In an outage it resolves at once; see `onReconnect`. */
  subscribe<Message>(topic: Topic<Message>, receive: (message: Message) => void): Promise<Subscription>;

  /** The reply of one responder; undefined if there is none, or none in time. */
  ask<Question, Reply>(
    query: Query<Question, Reply>,
    question: Question,
    timeoutMs: number,
  ): Promise<Reply | undefined>;
  /** Shares the questions of `ask` with other responders. */
  respond<Question, Reply>(
    query: Query<Question, Reply>,
    answer: (question: Question) => Promise<Reply>,
  ): Promise<Subscription>;

  /** The replies of all that `respondToAll` within `waitMs`. */
  askAll<Question, Reply>(
    query: Query<Question, Reply>,
    question: Question,
    waitMs: number,
  ): Promise<Reply[]>;
  respondToAll<Question, Reply>(
    query: Query<Question, Reply>,
    answer: (question: Question) => Promise<Reply>,
  ): Promise<Subscription>;

  enqueue<Message>(queue: WorkQueue<Message>, message: Message): void;
  /** Handles many messages at once, each under its sender's trace. One whose handler rejects comes again. */
  consume<Message>(
    queue: WorkQueue<Message>,
    handle: (message: Message) => Promise<void>,
  ): Promise<Subscription>;

  /** Called after an outage, in which messages may have been lost. Returns a function that unsubscribes. */
  onReconnect(listener: () => void): () => void;
  /** Rejects, with the reason, during an outage. */
  check(): Promise<void>;
  close(): Promise<void>;
}
