import { randomUUID } from 'node:crypto';
import { EventEmitter, on, once } from 'node:events';
import { createServer } from 'node:net';
import { Delta, ProblemCode } from '@coppice/protocol';
import {
  createLogger,
  currentTraceparent,
  silentLogger as log,
  startTracing,
  withTraceparent,
} from '@coppice/runtime';
import { startTestNats } from '@coppice/testing/servers';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { connect } from 'nats';
import {
  answerRollCall,
  createLocalBus,
  MAX_BUS_MESSAGE_BYTES,
  owedRuns,
  rollCall,
  sessionDeltas,
} from './index';
import { connectNats } from './nats/nats-bus';

const FOR_EVER_MS = 600_000;

const newTopic = () => sessionDeltas(randomUUID());
const newQuery = () => ({ subject: `test.${randomUUID()}`, question: Delta, reply: Delta });
const newQueue = () => ({ name: randomUUID(), codec: Delta, keyOf: () => randomUUID() });
const note = (text) => Delta.create({ text });
const numbered = (count) => Array.from({ length: count }, (_, index) => `${index}`);
const never = () => new Promise(() => {});
const join = (server) => connectNats({ url: server.url, token: server.secret, log });

/** Gathers the texts of messages. */
function mailbox() {
  const texts = [];
  const arrivals = new EventEmitter();
  return {
    texts,
    async receive({ text }) {
      texts.push(text);
      arrivals.emit('text');
    },
    async holding(count) {
      while (texts.length < count) await once(arrivals, 'text');
      return texts;
    },
  };
}

const reconnected = (bus) => new Promise((resolve) => bus.onReconnect(resolve));

let tracing;
beforeAll(async () => {
  Object.assign(process.env, { OTEL_TRACES_EXPORTER: 'console', OTEL_TRACES_SAMPLER: 'always_off' });
  tracing = await startTracing('test');
});
afterAll(() => tracing.stop());

describe.each(['in process', 'NATS'])('the bus: %s', (side) => {
  let server, sender, receiver;

  beforeAll(async () => {
    if (side === 'NATS') server = await startTestNats();
  });
  afterAll(() => server?.stop());
  afterEach(() => Promise.all([sender.close(), receiver.close()]));

  const contract = (name, check) =>
    test(name, async () => {
      sender = server ? await join(server) : createLocalBus(log);
      receiver = server ? await join(server) : sender;
      await check();
    });

  contract('each subscriber gets a copy of what is published from then on, later and in order', async () => {
    const topic = newTopic();
    const [first, second] = [mailbox(), mailbox()];
    receiver.publish(topic, note('too early'));
    await receiver.subscribe(topic, first.receive);
    await receiver.subscribe(topic, second.receive);

    const message = note('');
    for (const text of numbered(100)) sender.publish(topic, Object.assign(message, { text }));

    expect(first.texts).toEqual([]);
    expect(await first.holding(100)).toEqual(numbered(100));
    expect(await second.holding(100)).toEqual(numbered(100));
  });

  contract('a subscriber that has left gets nothing, and one that throws harms nobody', async () => {
    const topic = newTopic();
    const [left, stayed] = [mailbox(), mailbox()];
    const subscription = await receiver.subscribe(topic, left.receive);
    await receiver.subscribe(topic, () => JSON.parse('{'));
    await receiver.subscribe(topic, async () => JSON.parse('{'));
    await receiver.subscribe(topic, stayed.receive);

    sender.publish(topic, note('on its way'));
    await subscription.close();
    sender.publish(topic, note('later'));

    expect(await stayed.holding(2)).toEqual(['on its way', 'later']);
    expect(left.texts).toEqual([]);
  });

  contract('an id is never a wildcard or a separator', async () => {
    const ids = ['a', '*', '>', 'a.b', 'a b\r\n', ''];
    const boxes = ids.map(mailbox);
    await Promise.all(ids.map((id, index) => receiver.subscribe(sessionDeltas(id), boxes[index].receive)));

    for (const id of ids) sender.publish(sessionDeltas(id), note(id));

    await boxes.at(-1).holding(1);
    expect(boxes.map(({ texts }) => texts)).toEqual(ids.map((id) => [id]));
  });

  contract('a message at the limit arrives, and one past it is dropped without harm', async () => {
    const topic = newTopic();
    const box = mailbox();
    await receiver.subscribe(topic, box.receive);
    const largest = 'x'.repeat(MAX_BUS_MESSAGE_BYTES - 4);
    expect(Delta.encode(note(largest)).finish()).toHaveLength(MAX_BUS_MESSAGE_BYTES);

    for (const text of [largest, `${largest}x`, 'end']) sender.publish(topic, note(text));

    expect((await box.holding(2)).map(({ length }) => length)).toEqual([largest.length, 3]);
  });

  contract('each question goes to one responder, and an empty reply is a reply', async () => {
    const query = newQuery();
    const asked = mailbox();
    const echo = (question) => asked.receive(question).then(() => question);
    await receiver.respond(query, echo);
    await receiver.respond(query, echo);

    const questions = ['', 'a', 'b'].map(note);
    for (const question of questions)
      expect(await sender.ask(query, question, FOR_EVER_MS)).toEqual(question);
    expect(asked.texts).toEqual(['', 'a', 'b']);
  });

  contract('the asker waits only if a reply may still come, and only for so long', async () => {
    const [absent, failing, wordy, hanging] = [newQuery(), newQuery(), newQuery(), newQuery()];
    await receiver.respond(failing, () => Promise.reject(new Error('no')));
    await receiver.respond(wordy, async () => note('x'.repeat(MAX_BUS_MESSAGE_BYTES)));
    await receiver.respond(hanging, never);

    for (const query of [absent, failing, wordy])
      expect(await sender.ask(query, note('?'), FOR_EVER_MS)).toBeUndefined();
    expect(await sender.ask(hanging, note('?'), 20)).toBeUndefined();
  });

  contract('a roll call finds every service with its trouble, even one whose check hangs', async () => {
    await answerRollCall(receiver, 'well', { async check() {} });
    await answerRollCall(receiver, 'ill', { check: () => Promise.reject(new Error('No disk.')) });
    await answerRollCall(receiver, 'slow', { check: never });
    await receiver.respondToAll(rollCall, () => Promise.reject(new Error('no')));

    const replies = await sender.askAll(rollCall, {}, 1500);

    expect(Object.fromEntries(replies.map(({ name, trouble }) => [name, trouble]))).toEqual({
      well: '',
      ill: 'No disk.',
      slow: 'Its health check took over 250 ms.',
    });
  });

  contract('work waits for a consumer, and each message goes to one of several', async () => {
    const queue = newQueue();
    const [all, first, second] = [mailbox(), mailbox(), mailbox()];
    sender.enqueue(queue, note('early'));
    for (const box of [first, second])
      await receiver.consume(queue, (message) => box.receive(message).then(() => all.receive(message)));

    for (const text of numbered(50)) sender.enqueue(queue, note(text));

    expect((await all.holding(51)).toSorted()).toEqual(['early', ...numbered(50)].toSorted());
    expect([first.texts, second.texts]).not.toContainEqual([]);
  });

  contract('a run that is announced again and again waits only once', async () => {
    // A run's id is its caller's choice, so two sessions may have the same.
    const runs = ['a one', 'a two.*', 'b one'];
    const announce = (text) => {
      const [sessionId, runId] = text.split(' ');
      sender.enqueue(owedRuns, { sessionId, runId });
    };
    for (let sweep = 0; sweep < 20; sweep++) runs.forEach(announce);
    announce('c last');
    await (server ? sender.close() : new Promise(setImmediate));

    const box = mailbox();
    await receiver.consume(owedRuns, ({ sessionId, runId }) => box.receive(note(`${sessionId} ${runId}`)));

    expect(await box.holding(4)).toEqual([...runs, 'c last']);
  });

  contract('work that fails comes again, to a consumer that is still there', async () => {
    const queue = newQueue();
    const [tries, heir] = [mailbox(), mailbox()];
    const failing = await receiver.consume(queue, async (message) => {
      await tries.receive(message);
      throw new Error('not now');
    });

    sender.enqueue(queue, note('hard'));
    await tries.holding(2);
    await failing.close();
    await sender.consume(queue, heir.receive);

    expect(await heir.holding(1)).toEqual(['hard']);
  });

  contract('more than 1,000 messages can be in hand at once', async () => {
    const queue = newQueue();
    const box = mailbox();
    const allInHand = box.holding(1010);
    await receiver.consume(queue, (message) => box.receive(message).then(() => allInHand));

    for (const text of numbered(1010)) sender.enqueue(queue, note(text));

    expect(new Set(await allInHand).size).toBe(1010);
  });

  contract("work and questions go on under their sender's trace", async () => {
    const traceparent = `00-${'1'.repeat(32)}-${'2'.repeat(16)}-00`;
    const [queue, query, box] = [newQueue(), newQuery(), mailbox()];
    await receiver.consume(queue, () => box.receive(note(currentTraceparent())));
    await receiver.respond(query, async () => note(currentTraceparent()));

    withTraceparent(traceparent, () => sender.enqueue(queue, note('')));
    const reply = await withTraceparent(traceparent, () => sender.ask(query, note(''), FOR_EVER_MS));

    expect([reply.text, ...(await box.holding(1))]).toEqual([traceparent, traceparent]);
  });

  contract('a closed bus says so, and still takes calls', async () => {
    await sender.check();
    await sender.close();

    sender.publish(newTopic(), note('lost'));
    sender.enqueue(newQueue(), note('lost'));
    expect(await sender.ask(newQuery(), note('?'), FOR_EVER_MS)).toBeUndefined();
    await expect(sender.check()).rejects.toThrow('The bus is closed.');
  });
});

describe('when NATS is in trouble', () => {
  /** Most of these wait for a timeout, so they run together, each on its own server. */
  const withNats = (name, check) =>
    test.concurrent(name, async () => {
      const server = await startTestNats();
      const bus = await join(server);
      try {
        await check(server, bus);
      } finally {
        await bus.close();
        await server.kill();
      }
    });

  /** Listens in every way. Returns a check that each of them works. */
  async function listenInEveryWay(bus) {
    const [topic, query, queue, box] = [newTopic(), newQuery(), newQueue(), mailbox()];
    await bus.subscribe(topic, box.receive);
    await bus.respond(query, async (question) => question);
    await bus.consume(queue, box.receive);
    return async () => {
      bus.publish(topic, note('published'));
      bus.enqueue(queue, note('queued'));
      expect(await bus.ask(query, note('asked'), FOR_EVER_MS)).toEqual(note('asked'));
      expect((await box.holding(2)).splice(0)).toEqual(['published', 'queued']);
    };
  }

  for (const megabytes of [0, 20]) {
    withNats(`a frozen server is given up with ${megabytes} MB unsent, until it thaws`, async (server) => {
      const warnings = mailbox();
      const log = createLogger('test', { write: (line) => void warnings.receive(note(line)) });
      log.level = 'warn';
      const bus = await connectNats({ url: server.url, token: server.secret, log });
      const expectAllToWork = await listenInEveryWay(bus);
      const back = reconnected(bus);

      process.kill(server.pid, 'SIGSTOP');
      for (let sent = 0; sent < 2 * megabytes; sent++) bus.publish(newTopic(), note('x'.repeat(500_000)));
      await warnings.holding(1);
      await expect(bus.check()).rejects.toThrow('it stopped answering');
      process.kill(server.pid, 'SIGCONT');

      await back;
      await expectAllToWork();
      await bus.close();
    });
  }

  withNats('everything comes back after a kill, and after a wipe', async (server, bus) => {
    const expectAllToWork = await listenInEveryWay(bus);
    for (const mishap of ['kill', 'wipe']) {
      const back = reconnected(bus);
      await server[mishap]();
      await server.start();
      await back;
      await expectAllToWork();
    }
  });

  withNats('the bus may start before the server, and tries more than ten times', async (server) => {
    await server.stop();
    const bus = await join(server);
    const expectAllToWork = await listenInEveryWay(bus);
    await expect(bus.check()).rejects.toMatchObject({
      code: ProblemCode.UNAVAILABLE,
      message: expect.stringContaining(`NATS at 127.0.0.1:${server.port} can't be reached`),
    });

    const standIn = createServer((socket) => socket.destroy()).listen(server.port, '127.0.0.1');
    const tries = on(standIn, 'connection');
    for (let count = 0; count < 12; count++) await tries.next();
    await once(standIn.close(), 'close');
    const back = reconnected(bus);
    await server.start();

    await back;
    await expectAllToWork();
    await bus.close();
  });

  withNats("a dead consumer's work goes to another, and a slow one's doesn't", async (server, bus) => {
    const [queue, box] = [newQueue(), mailbox()];
    const slow = await bus.consume(queue, (message) => box.receive(message).then(never));
    bus.enqueue(queue, note('slow'));
    await box.holding(1);
    await slow.close();

    const doomed = await join(server);
    await doomed.consume(queue, (message) => box.receive(message).then(never));
    bus.enqueue(queue, note('orphan'));
    await box.holding(2);
    await doomed.close();
    await bus.consume(queue, box.receive);

    expect(await box.holding(3)).toEqual(['slow', 'orphan', 'orphan']);
  });

  withNats('consumers take turns, though each has asked for several messages', async (server, bus) => {
    const [queue, box, other] = [newQueue(), mailbox(), await join(server)];
    await bus.consume(queue, () => box.receive(note('first')));
    await other.consume(queue, () => box.receive(note('second')));
    // Once this is confirmed, the server has the second consumer's request too.
    await other.subscribe(newTopic(), never);

    for (let count = 1; count <= 4; count++) {
      bus.enqueue(queue, note(''));
      await box.holding(count);
    }
    await other.close();

    expect(box.texts).toEqual(['first', 'second', 'first', 'second']);
  });

  withNats('queued work outlives its sender and a restart', async (server, bus) => {
    const [queue, box] = [newQueue(), mailbox()];
    const sender = await join(server);
    sender.enqueue(queue, note('last words'));
    await sender.close();

    await server.stop();
    await server.start();
    await bus.consume(queue, box.receive);

    expect(await box.holding(1)).toEqual(['last words']);
  });

  withNats('a queue that is deleted under its consumer is made again', async (server, bus) => {
    const [queue, box] = [newQueue(), mailbox()];
    await bus.consume(queue, box.receive);
    const operator = await connect({ servers: server.url, token: server.secret });
    await (await operator.jetstreamManager()).streams.delete(`coppice-${queue.name}`);
    await operator.close();

    // As the store's sweep would, since the first may be lost.
    const sweep = setInterval(() => bus.enqueue(queue, note('owed')), 100);
    await box.holding(1).finally(() => clearInterval(sweep));

    expect(box.texts[0]).toBe('owed');
  });

  withNats('a wrong token or address is refused by name', async ({ url }) => {
    await expect(connectNats({ url, token: 'wrong', log })).rejects.toThrow('refused the token');
    await expect(connectNats({ url: '127.0.0.1', token: '', log })).rejects.toThrow('nats://HOST:PORT');
  });
});
