import type { Subscription } from './bus';

export interface Packet {
  readonly bytes: Uint8Array;
  /** Empty outside a trace. */
  readonly traceparent: string;
}

/** Never rejects: undefined tells the asker that no reply will come. */
export type Answer = (question: Packet) => Promise<Uint8Array | undefined>;
/** Never rejects: false asks for the packet again, later. */
export type Work = (packet: Packet) => Promise<boolean>;

/** How long a packet whose handler failed waits before it comes again. */
export function redeliveryDelayMs(deliveries: number): number {
  return Math.min(100 * 2 ** (deliveries - 1), 5000);
}

/** Moves bytes for a Bus, with the same promises. No callback that it is given throws. */
export interface Transport {
  publish(subject: string, bytes: Uint8Array): void;
  subscribe(subject: string, receive: (bytes: Uint8Array) => void): Promise<Subscription>;
  ask(subject: string, question: Packet, timeoutMs: number): Promise<Uint8Array | undefined>;
  askAll(subject: string, question: Packet, waitMs: number): Promise<Uint8Array[]>;
  /** Of the responders that are `shared`, one gets each question. */
  respond(subject: string, answer: Answer, options: { shared: boolean }): Promise<Subscription>;
  /** The packet replaces a waiting one with the same key, which is one token of a subject. */
  enqueue(queue: string, key: string, packet: Packet): void;
  consume(queue: string, work: Work): Promise<Subscription>;
  onReconnect(listener: () => void): () => void;
  check(): Promise<void>;
  close(): Promise<void>;
}
