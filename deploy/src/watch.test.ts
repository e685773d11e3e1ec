import { EventEmitter } from 'node:events';
import { writeFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { createLocalBus, sessionDeltas } from '@coppice/bus';
import { connect } from '@coppice/client';
import { startGateway } from '@coppice/gateway';
import { createLocalJobs } from '@coppice/jobs';
import { configPath, createProfile, findHome } from '@coppice/profile';
import { Outcome } from '@coppice/protocol';
import { connectInProcess, SessionEnvironments, silentLogger as log } from '@coppice/runtime';
import { POSTGRES_OPTIONS, startSessionStore } from '@coppice/session-store';
import { createTestDatabase, makeTempDir, startFakeModel } from '@coppice/testing';
import { startTurnRunner } from '@coppice/turn-runner';
import { startWorkspaceHost } from '@coppice/workspace-host';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from 'vitest';

// The real services in one process, so that a test can tamper with what the gateway hears, and weigh its heap.

const MB = 1024 * 1024;
const HEARTBEAT_INTERVAL_MS = 5000;
const bus = createLocalBus(log);
const reconnects = new EventEmitter();
let host;
let database, model, sessionStore, runner, gateway, parts, client, sessionId, watchers;
/** How many times the gateway hears a message. */
let copiesOf;

const unreliableBus = {
  ...bus,
  subscribe: (topic, receive) =>
    bus.subscribe(topic, (message) => {
      for (let copies = copiesOf(message); copies > 0; copies--) receive(message);
    }),
  onReconnect(listener) {
    reconnects.on('reconnect', listener);
    return () => reconnects.off('reconnect', listener);
  },
};
const connectToGateway = () => connect({ address: gateway.addresses[0], token: 'secret' });

/** A heartbeat would repair anything, so one comes only when a test asks for it. */
const heartbeats = new Set();
const realSetInterval = setInterval;
vi.spyOn(globalThis, 'setInterval').mockImplementation((beat, everyMs) => {
  if (everyMs !== HEARTBEAT_INTERVAL_MS) return realSetInterval(beat, everyMs);
  heartbeats.add(beat);
});

beforeAll(async () => {
  [database, model] = await Promise.all([createTestDatabase('postgres', POSTGRES_OPTIONS), startFakeModel()]);
  const home = findHome({ COPPICE_HOME: makeTempDir() });
  await createProfile(home, 'default');
  const config = {
    ...model.config,
    approval: 'auto',
    virtualModels: { either: ['fake/coder', 'fake/thinker'] },
  };
  writeFileSync(configPath(home, 'default'), JSON.stringify(config));
  const jobs = createLocalJobs({ log, stateDir: makeTempDir() });
  sessionStore = await startSessionStore({ sql: database.sql, bus, home, jobs, log });
  const store = connectInProcess(sessionStore.bindings, log);
  parts = { store, bus, jobs, home, environments: new SessionEnvironments(), log };
  host = await startWorkspaceHost({ hostLink: { bus }, hostEnv: process.env, log });
  runner = await startTurnRunner(parts);
  const listeners = [{ address: '127.0.0.1:0', local: false }];
  gateway = await startGateway({ ...parts, bus: unreliableBus, ownerToken: 'secret', listeners });
  client = connectToGateway();
});

beforeEach(async () => {
  copiesOf = () => 1;
  watchers = [];
  sessionId = (await client.sessions.createSession({ session: { cwd: makeTempDir() } })).session.id;
});

afterEach(() => {
  for (const watcher of watchers) watcher.close();
  expect(model.refusals).toEqual([]);
});

afterAll(async () => {
  client.close();
  for (const service of [host, gateway, runner, sessionStore, model]) await service.stop();
  await database.close();
});

/** A client on a connection of its own, which reads only while it is asked to. It begins caught up. */
async function watch() {
  const [own, leaving] = [connectToGateway(), new AbortController()];
  const stream = own.watch.watchSession({ sessionId }, { signal: leaving.signal })[Symbol.asyncIterator]();
  const watcher = {
    cursors: [],
    deltas: [],
    heartbeats: 0,
    get text() {
      const latest = this.deltas.filter(({ draftId }) => draftId === this.deltas.at(-1).draftId);
      return latest.map(({ text }) => text).join('');
    },
    async readUntil(isEnough) {
      while (!isEnough()) {
        const { item } = (await stream.next()).value;
        if (item.event) this.cursors.push(item.event.cursor);
        else if (item.delta) this.deltas.push(item.delta);
        else this.heartbeats++;
      }
    },
    async expectEveryEvent() {
      const { cursor } = (await client.sessions.getSession({ sessionId })).session;
      await this.readUntil(() => this.cursors.at(-1) === cursor);
      expect(this.cursors).toEqual(Array.from({ length: cursor }, (_, index) => index + 1));
    },
    close() {
      leaving.abort();
      own.close();
    },
  };
  watchers.push(watcher);
  await watcher.readUntil(() => watcher.heartbeats === 1);
  return watcher;
}

async function send(text, settings) {
  const { id: submissionId } = (await client.inputs.submitInput({ sessionId, message: { text }, settings }))
    .status.input;
  return { done: () => client.watch.waitForInput({ sessionId, submissionId }) };
}

/** Resolves once the runner has published a delta with this text. */
const published = (text) =>
  new Promise(
    (resolve) =>
      void bus.subscribe(sessionDeltas(sessionId), (delta) => delta.text.includes(text) && resolve()),
  );

async function memoryInUse() {
  setFlagsFromString('--expose-gc');
  for (let pass = 0; pass < 2; pass++) await nextTurn().then(runInNewContext('() => gc()'));
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

test('a submission that waits gets its outcome, and so does its retry after the call was given up', async () => {
  const request = { sessionId, submissionId: 'once', message: { text: 'write' }, wait: true };
  const reply = model.holdAfter('Half');
  const leaving = new AbortController();
  const givenUp = client.inputs.submitInput(request, { signal: leaving.signal });
  await reply.reached;
  leaving.abort();
  await expect(givenUp).rejects.toThrow();

  const retry = client.inputs.submitInput(request);
  reply.release(' and half');
  const done = { outcome: Outcome.COMPLETED, answer: 'Half and half' };
  expect((await retry).status).toMatchObject(done);
  expect((await client.inputs.submitInput(request)).status).toMatchObject(done);

  model.replyWith('Whole');
  const { status } = await client.inputs.submitInput({ ...request, submissionId: 'next' });
  expect(status).toMatchObject({ answer: 'Whole', session: { counts: { userMessages: 2 } } });
});

test('a client that joins mid-reply gets the text so far, then the rest, once', async () => {
  const reply = model.holdAfter({ reasoning: 'Hm. ', text: 'So far, ' });
  const [, task] = await Promise.all([published('So far'), send('write')]);

  const watcher = await watch();
  expect(watcher.text).toBe('Hm. So far, ');

  reply.release('so good.');
  await watcher.readUntil(() => watcher.text.endsWith('good.'));
  expect(watcher.text).toBe('Hm. So far, so good.');
  await task.done();
});

test('a lost delta is fetched from the runner when the next one shows the gap', async () => {
  const watcher = await watch();
  copiesOf = ({ text }) => (text === 'lost, ' ? 0 : 2);
  const reply = model.holdAfter({ text: ['lost, ', 'found'] });
  const task = await send('write');

  await watcher.readUntil(() => watcher.text.includes('found'));

  expect(watcher.text).toBe('lost, found');
  reply.release();
  await task.done();
});

test('lost and repeated batches leave no gap and no repeat', async () => {
  const watcher = await watch();
  copiesOf = () => 0;
  const reply = model.holdAfter();
  const task = await send('write');
  await reply.reached;

  copiesOf = () => 2;
  reply.release('Written');
  await task.done();

  await watcher.expectEveryEvent();
});

test.each([
  ['a heartbeat', () => heartbeats.forEach((beat) => beat())],
  ['a reconnect', () => reconnects.emit('reconnect')],
])('when the last messages are lost, %s brings them', async (_, repair) => {
  const watcher = await watch();
  copiesOf = () => 0;
  const reply = model.holdAfter('unheard');
  const [, task] = await Promise.all([published('unheard'), send('write')]);

  repair();

  await watcher.expectEveryEvent();
  await watcher.readUntil(() => watcher.text === 'unheard');
  copiesOf = () => 1;
  reply.release();
  await task.done();
});

test('the deltas of an old execution are dropped', async () => {
  const watcher = await watch();
  model.holdAfter('old');
  const task = await send('write');
  await watcher.readUntil(() => watcher.text === 'old');
  const [old] = watcher.deltas;

  const reply = model.holdAfter('new');
  await runner.stop();
  runner = await startTurnRunner(parts);
  await watcher.readUntil(() => watcher.text === 'new');
  // Its offset fits the new text as well as the old.
  bus.publish(sessionDeltas(sessionId), { ...old, offset: 3, text: ' and stale' });
  reply.release(' and fresh');

  await watcher.readUntil(() => watcher.deltas.length === 3);
  expect(watcher.text).toBe('new and fresh');
  await task.done();
});

test("a fallback model's reply replaces the text of the one that failed", async () => {
  const watcher = await watch();
  const failing = model.holdAfter('broken');
  const reply = model.holdAfter('second');
  const task = await send('write', { model: 'either' });
  await watcher.readUntil(() => watcher.text === 'broken');

  failing.release({ end: 'drop' });
  await published('second');
  reply.release(' try');

  await watcher.readUntil(() => watcher.text.endsWith('try'));
  expect(watcher.text).toBe('second try');
  await task.done();
});

test("a stalled client doesn't grow the gateway's memory, and then gets every event once", async () => {
  const watcher = await watch();
  const streamAMegabyte = { name: 'bash', arguments: { command: 'yes 0123456789 | head -c 1000000' } };
  let streamedBytes = 0;
  await bus.subscribe(sessionDeltas(sessionId), ({ text }) => (streamedBytes += text.length));
  async function stream(calls) {
    model.callTools(Array(calls).fill(streamAMegabyte));
    model.replyWith('Done');
    await (await send('make noise')).done();
  }
  // This fills the buffers on the way.
  await stream(5);
  const before = await memoryInUse();

  await stream(25);

  expect(streamedBytes).toBeGreaterThanOrEqual(30 * 1_000_000);
  expect((await memoryInUse()) - before).toBeLessThan(10 * MB);
  await watcher.expectEveryEvent();
});
