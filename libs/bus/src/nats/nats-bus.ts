import type { Logger } from '@coppice/runtime';
import type { Msg, NatsConnection, Subscription as NatsSubscription } from 'nats';
import type { Bus, Subscription } from '../bus';
import { protobufBus } from '../protobuf-bus';
import type { Answer, Packet, Transport, Work } from '../transport';
import type { Connection } from './connection';
import { headerOf, packetOf, traceHeaders } from './headers';
import { NatsLink, type NatsOptions } from './link';
import { WorkQueues } from './work-queues';

const SHARED_GROUP = 'responders';
/** Marks an empty reply that only saves the asker its wait. */
const NO_REPLY_HEADER = 'coppice-no-reply';

/**
 * Rejects if the address is malformed or the token is refused. A server that isn't up yet is an outage like
 * any other: `check` says so, and the bus keeps trying.
 */
export async function connectNats(options: NatsOptions): Promise<Bus> {
  const link = new NatsLink(options);
  await link.open();
  return protobufBus(new NatsTransport(link, options.log), options.log);
}

class NatsTransport implements Transport {
  readonly #queuesByConnection = new WeakMap<Connection, WorkQueues>();
  readonly #enqueuing = new Set<Promise<void>>();
  readonly #link: NatsLink;
  readonly #log: Logger;

  constructor(link: NatsLink, log: Logger) {
    this.#link = link;
    this.#log = log;
  }

  publish(subject: string, bytes: Uint8Array): void {
    this.#send(subject, (nats) => nats.publish(subject, bytes));
  }

  subscribe(subject: string, receive: (bytes: Uint8Array) => void): Promise<Subscription> {
    return this.#listen(subject, undefined, (message) => receive(message.data));
  }

  async ask(subject: string, question: Packet, timeoutMs: number): Promise<Uint8Array | undefined> {
    const options = { timeout: timeoutMs, headers: traceHeaders(question) };
    // No responder, no reply in time, or a lost connection: to the asker they are all the same.
    const reply = await this.#link.connection
      ?.send((nats) => nats.request(subject, question.bytes, options))
      .catch(() => undefined);
    return reply && isReply(reply) ? reply.data : undefined;
  }

  async askAll(subject: string, question: Packet, waitMs: number): Promise<Uint8Array[]> {
    const replies: Uint8Array[] = [];
    const options = { maxWait: waitMs, headers: traceHeaders(question) };
    try {
      const coming = await this.#link.connection?.send((nats) =>
        nats.requestMany(subject, question.bytes, options),
      );
      for await (const reply of coming ?? []) if (isReply(reply)) replies.push(reply.data);
    } catch (err) {
      this.#log.debug({ err, subject }, 'No more replies can come');
    }
    return replies;
  }

  respond(subject: string, answer: Answer, { shared }: { shared: boolean }): Promise<Subscription> {
    return this.#listen(subject, shared ? SHARED_GROUP : undefined, (message) => {
      void answer(packetOf(message)).then((reply) => {
        const headers = reply ? undefined : headerOf(NO_REPLY_HEADER, 'true');
        this.#send(subject, () => message.respond(reply, { headers }));
      });
    });
  }

  enqueue(queue: string, key: string, packet: Packet): void {
    if (!this.#link.connection) return;
    const sent = this.#queuesOn(this.#link.connection).enqueue(queue, key, packet);
    this.#enqueuing.add(sent);
    void sent.then(() => this.#enqueuing.delete(sent));
  }

  async consume(queue: string, work: Work): Promise<Subscription> {
    const stop = new AbortController();
    const start = (connection: Connection): Promise<void> =>
      this.#queuesOn(connection).consume(queue, work, stop.signal);
    const forget = this.#link.onConnection((connection) => void start(connection));
    if (this.#link.connection) await start(this.#link.connection);
    return {
      close: async () => {
        forget();
        stop.abort();
      },
    };
  }

  onReconnect(listener: () => void): () => void {
    let listening = true;
    const tellOnceSubscribed = async (connection: Connection): Promise<void> => {
      // Every subscription is back by the end of the turn, later ones too, so that catching up leaves no gap.
      await connection.flush();
      if (listening && !connection.lost.aborted) listener();
    };
    const forget = this.#link.onConnection((connection) => void tellOnceSubscribed(connection));
    return () => {
      listening = false;
      forget();
    };
  }

  async check(): Promise<void> {
    this.#link.check();
  }

  close(): Promise<void> {
    return this.#link.close(Promise.all(this.#enqueuing));
  }

  async #listen(
    subject: string,
    queue: string | undefined,
    receive: (message: Msg) => void,
  ): Promise<Subscription> {
    let current: NatsSubscription | undefined;
    let isClosed = false;
    const callback = (err: Error | null, message: Msg): void => {
      if (err) this.#log.error({ err, subject }, 'NATS refused a subscription');
      else if (!isClosed) receive(message);
    };
    const start = (): void =>
      this.#send(subject, (nats) => (current = nats.subscribe(subject, { queue, callback })));
    const forget = this.#link.onConnection(start);
    start();
    await this.#link.connection?.flush();
    return {
      close: async () => {
        isClosed = true;
        forget();
        this.#send(subject, () => current?.unsubscribe());
      },
    };
  }

  #send(subject: string, write: (nats: NatsConnection) => unknown): void {
    this.#link.connection
      ?.send(write)
      .catch((err: unknown) => this.#log.warn({ err, subject }, 'A message was not sent'));
  }

  #queuesOn(connection: Connection): WorkQueues {
    const queues = this.#queuesByConnection.get(connection) ?? new WorkQueues(connection, this.#log);
    this.#queuesByConnection.set(connection, queues);
    return queues;
  }
}

const isReply = (message: Msg): boolean => !message.headers?.has(NO_REPLY_HEADER);
