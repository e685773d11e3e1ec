import { setImmediate as nextTurn } from 'node:timers/promises';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { type Logger, within } from '@coppice/runtime';
import type { Bus, Subscription } from '../bus';
import { protobufBus } from '../protobuf-bus';
import { type Answer, type Packet, redeliveryDelayMs, type Transport, type Work } from '../transport';
import { Listeners } from './listeners';

/** The bus for services that share a process. As on NATS, a message is a copy, and arrives in a later tick. */
export function createLocalBus(log: Logger): Bus {
  return protobufBus(new LocalTransport(), log);
}

class LocalTransport implements Transport {
  readonly #subscribers = new Listeners<(bytes: Uint8Array) => void>();
  readonly #sharedResponders = new Listeners<Answer>();
  readonly #unsharedResponders = new Listeners<Answer>();
  readonly #consumers = new Listeners<Work>();
  /** Deliveries that found no consumer, by queue and key. */
  readonly #waiting = new Map<string, Map<string, () => void>>();
  #closed = false;

  publish(subject: string, bytes: Uint8Array): void {
    const subscribers = this.#subscribers.all(subject);
    if (subscribers.length === 0) return;
    setImmediate(() => {
      for (const receive of subscribers) if (this.#subscribers.has(subject, receive)) receive(bytes);
    });
  }

  async subscribe(subject: string, receive: (bytes: Uint8Array) => void): Promise<Subscription> {
    return this.#subscribers.add(subject, receive);
  }

  async ask(subject: string, question: Packet, timeoutMs: number): Promise<Uint8Array | undefined> {
    await nextTurn();
    const replies = this.#askResponders(subject, question);
    return replies.length === 0 ? undefined : within(timeoutMs, Promise.race(replies));
  }

  async askAll(subject: string, question: Packet, waitMs: number): Promise<Uint8Array[]> {
    await nextTurn();
    const replies = await Promise.all(
      this.#askResponders(subject, question).map((reply) => within(waitMs, reply)),
    );
    return replies.filter((reply) => reply !== undefined);
  }

  async respond(subject: string, answer: Answer, { shared }: { shared: boolean }): Promise<Subscription> {
    return (shared ? this.#sharedResponders : this.#unsharedResponders).add(subject, answer);
  }

  enqueue(queue: string, key: string, packet: Packet): void {
    setImmediate(() => this.#deliver(queue, key, packet, 1));
  }

  async consume(queue: string, work: Work): Promise<Subscription> {
    for (const deliver of this.#waiting.get(queue)?.values() ?? []) setImmediate(deliver);
    this.#waiting.delete(queue);
    return this.#consumers.add(queue, work);
  }

  onReconnect(): () => void {
    return () => {};
  }

  async check(): Promise<void> {
    if (this.#closed) throw new CoppiceError(ProblemCode.UNAVAILABLE, 'The bus is closed.');
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const held of [
      this.#subscribers,
      this.#sharedResponders,
      this.#unsharedResponders,
      this.#consumers,
      this.#waiting,
    ]) {
      held.clear();
    }
  }

  #askResponders(subject: string, question: Packet): Promise<Uint8Array | undefined>[] {
    const shared = this.#sharedResponders.nextInTurn(subject);
    return [...(shared ? [shared] : []), ...this.#unsharedResponders.all(subject)].map((answer) =>
      answer(question),
    );
  }

  #deliver(queue: string, key: string, packet: Packet, delivery: number): void {
    if (this.#closed) return;
    const work = this.#consumers.nextInTurn(queue);
    if (!work) {
      const waiting = this.#waiting.get(queue) ?? new Map<string, () => void>();
      this.#waiting.set(queue, waiting);
      waiting.set(key, () => this.#deliver(queue, key, packet, delivery));
      return;
    }
    void work(packet).then((handled) => {
      if (!handled)
        setTimeout(
          () => this.#deliver(queue, key, packet, delivery + 1),
          redeliveryDelayMs(delivery),
        ).unref();
    });
  }
}
