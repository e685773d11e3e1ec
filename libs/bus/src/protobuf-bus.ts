import type { Codec } from '@coppice/protocol';
import { currentTraceparent, type Logger, withTraceparent } from '@coppice/runtime';
import { type Bus, MAX_BUS_MESSAGE_BYTES, type Query } from './bus';
import { token } from './subject-token';
import type { Answer, Packet, Transport } from './transport';

/** All that doesn't depend on the transport: encoding, the size limit, traces, and keeping failures apart. */
export function protobufBus(transport: Transport, log: Logger): Bus {
  function encode<Message>(subject: string, codec: Codec<Message>, message: Message): Uint8Array | undefined {
    try {
      const bytes = codec.encode(message).finish();
      if (bytes.length <= MAX_BUS_MESSAGE_BYTES) return bytes;
      log.error(
        { subject, bytes: bytes.length, limit: MAX_BUS_MESSAGE_BYTES },
        'Dropped a message over the limit',
      );
    } catch (err) {
      log.error({ err, subject }, 'Dropped a message that could not be encoded');
    }
    return undefined;
  }

  function decode<Message>(subject: string, codec: Codec<Message>, bytes: Uint8Array): Message | undefined {
    try {
      return codec.decode(bytes);
    } catch (err) {
      log.error({ err, subject }, 'Dropped a message that could not be decoded');
      return undefined;
    }
  }

  function pack<Message>(subject: string, codec: Codec<Message>, message: Message): Packet | undefined {
    const bytes = encode(subject, codec, message);
    return bytes && { bytes, traceparent: currentTraceparent() };
  }

  /** A listener may be async in spite of its type. */
  function notify(listener: () => unknown, about: string): void {
    const report = (err: unknown): void => log.error({ err, subject: about }, 'A subscriber failed');
    try {
      const result = withTraceparent('', listener);
      if (result instanceof Promise) result.catch(report);
    } catch (err) {
      report(err);
    }
  }

  function answering<Question, Reply>(
    query: Query<Question, Reply>,
    answer: (question: Question) => Promise<Reply>,
  ): Answer {
    return async ({ bytes, traceparent }) => {
      try {
        const reply = await withTraceparent(traceparent, () => answer(query.question.decode(bytes)));
        return encode(query.subject, query.reply, reply);
      } catch (err) {
        log.error({ err, subject: query.subject }, 'A responder failed');
        return undefined;
      }
    };
  }

  return {
    publish({ subject, codec }, message) {
      const bytes = encode(subject, codec, message);
      if (bytes) transport.publish(subject, bytes);
    },
    subscribe: ({ subject, codec }, receive) =>
      transport.subscribe(subject, (bytes) => notify(() => receive(codec.decode(bytes)), subject)),

    async ask(query, question, timeoutMs) {
      const packet = pack(query.subject, query.question, question);
      const reply = packet && (await transport.ask(query.subject, packet, timeoutMs));
      return reply && decode(query.subject, query.reply, reply);
    },
    respond: (query, answer) => transport.respond(query.subject, answering(query, answer), { shared: true }),

    async askAll(query, question, waitMs) {
      const packet = pack(query.subject, query.question, question);
      const replies = packet ? await transport.askAll(query.subject, packet, waitMs) : [];
      return replies
        .map((reply) => decode(query.subject, query.reply, reply))
        .filter((reply) => reply !== undefined);
    },
    respondToAll: (query, answer) =>
      transport.respond(query.subject, answering(query, answer), { shared: false }),

    enqueue(queue, message) {
      const packet = pack(queue.name, queue.codec, message);
      if (packet) transport.enqueue(queue.name, token(queue.keyOf(message)), packet);
    },
    consume: ({ name, codec }, handle) =>
      transport.consume(name, async ({ bytes, traceparent }) => {
        const message = decode(name, codec, bytes);
        try {
          if (message !== undefined) await withTraceparent(traceparent, () => handle(message));
          return true;
        } catch (err) {
          log.warn({ err, queue: name }, 'A message was not handled, and will come again');
          return false;
        }
      }),

    onReconnect: (listener) => transport.onReconnect(() => notify(listener, 'reconnect')),
    check: () => transport.check(),
    close: () => transport.close(),
  };
}
