import { setTimeout as sleep } from 'node:timers/promises';
import { type Logger, unlessAborted } from '@coppice/runtime';
import { AckPolicy, type JetStreamManager, type JsMsg, nanos, RetentionPolicy } from 'nats';
import { type Packet, redeliveryDelayMs, type Work } from '../transport';
import type { Connection } from './connection';
import { packetOf, traceHeaders } from './headers';

const CONSUMER = 'workers';
const MAX_WAITING_MESSAGES = 100_000;
/** How long a dead or frozen consumer keeps a message from the others. */
const ACK_WAIT_MS = 3000;
/** The server deals them out among the consumers in turn. A frozen one holds up to this many. */
const MESSAGES_A_PULL = 32;
const STILL_WORKING_INTERVAL_MS = 1000;
const RESTART_DELAY_MS = 500;

const streamOf = (queue: string): string => `coppice-${queue}`;
const subjectOf = (queue: string, key: string): string => `coppice.queue.${queue}.${key}`;

/** The work queues on one connection. Each connection declares them again, since NATS may have come back empty. */
export class WorkQueues {
  readonly #declared = new Map<string, Promise<void>>();
  readonly #connection: Connection;
  readonly #log: Logger;

  constructor(connection: Connection, log: Logger) {
    this.#connection = connection;
    this.#log = log;
  }

  /** Never rejects. */
  async enqueue(queue: string, key: string, packet: Packet): Promise<void> {
    try {
      await this.#declare(queue);
      const options = { headers: traceHeaders(packet) };
      await this.#connection.send((nats) =>
        nats.jetstream().publish(subjectOf(queue, key), packet.bytes, options),
      );
    } catch (err) {
      this.#declared.delete(queue);
      if (!this.#connection.lost.aborted)
        this.#log.warn({ err, queue }, 'A message may not have been queued');
    }
  }

  /** Resolves once the first try has asked for work or failed, and goes on until `stop` or the connection's loss. */
  consume(queue: string, work: Work, stop: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      void this.#keepPulling(queue, work, AbortSignal.any([stop, this.#connection.lost]), resolve).finally(
        resolve,
      );
    });
  }

  async #keepPulling(queue: string, work: Work, signal: AbortSignal, onTried: () => void): Promise<void> {
    while (!signal.aborted) {
      try {
        await this.#declare(queue);
        const consumer = await this.#connection.nats.jetstream().consumers.get(streamOf(queue), CONSUMER);
        const messages = await consumer.consume({
          max_messages: MESSAGES_A_PULL,
          threshold_messages: MESSAGES_A_PULL / 2,
          abort_on_missing_resource: true,
          callback: (message) => void this.#handle(message, work, signal),
        });
        onTried();
        const failure = await unlessAborted(messages.closed(), signal).finally(() => void messages.close());
        if (failure) throw failure;
      } catch (err) {
        if (signal.aborted) return;
        this.#declared.delete(queue);
        this.#log.warn({ err, queue }, "Can't take work from JetStream; trying again");
      }
      onTried();
      await sleep(RESTART_DELAY_MS, undefined, { signal }).catch(() => {});
    }
  }

  async #handle(message: JsMsg, work: Work, stopped: AbortSignal): Promise<void> {
    // After the connection's loss there is nobody to tell, and the message comes again.
    const tell = (reply: () => void): void => void this.#connection.send(reply).catch(() => {});
    if (stopped.aborted) return tell(() => message.nak());
    const heartbeat = setInterval(() => tell(() => message.working()), STILL_WORKING_INTERVAL_MS).unref();
    const handled = await work(packetOf(message));
    clearInterval(heartbeat);
    tell(() => (handled ? message.ack() : message.nak(redeliveryDelayMs(message.info.deliveryCount))));
  }

  #declare(queue: string): Promise<void> {
    let declared = this.#declared.get(queue);
    if (!declared) {
      declared = this.#connection.nats.jetstreamManager().then((manager) => createQueue(manager, queue));
      this.#declared.set(queue, declared);
    }
    return declared;
  }
}

/** Both requests change nothing if the same is already there. */
async function createQueue({ streams, consumers }: JetStreamManager, queue: string): Promise<void> {
  await streams.add({
    name: streamOf(queue),
    subjects: [subjectOf(queue, '*')],
    retention: RetentionPolicy.Workqueue,
    max_msgs: MAX_WAITING_MESSAGES,
    max_msgs_per_subject: 1,
  });
  await consumers.add(streamOf(queue), {
    durable_name: CONSUMER,
    ack_policy: AckPolicy.Explicit,
    ack_wait: nanos(ACK_WAIT_MS),
    max_ack_pending: -1,
  });
}
