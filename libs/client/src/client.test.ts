import { once } from 'node:events';
import {
  BlobServiceDefinition,
  Channel,
  CoppiceError,
  Delta,
  InputServiceDefinition,
  InputState,
  InputStatus,
  LIMITS,
  Outcome,
  ProblemCode,
  Queue,
  RunServiceDefinition,
  RunState,
  SessionServiceDefinition,
  WatchServiceDefinition,
} from '@coppice/protocol';
import { bearerToken, bind, serveRpc, silentLogger } from '@coppice/runtime';
import { afterEach, describe, expect, test } from 'vitest';
import fc from 'fast-check';
import {
  GatewayLink,
  listSessions,
  SessionHandle,
  uploadAttachment,
  watchProfile,
  watchSession,
} from './index';
import { createUnseenTextFilter } from './watch';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

/** A gRPC server that answers as each test says, to cause what a real gateway does only by bad luck. */
async function serve(methods) {
  const definitions = [
    SessionServiceDefinition,
    WatchServiceDefinition,
    RunServiceDefinition,
    BlobServiceDefinition,
    InputServiceDefinition,
  ];
  const implement = (definition) =>
    Object.fromEntries(
      Object.keys(definition.methods).map((name) => [name, methods[name] ?? (async () => ({}))]),
    );
  const server = await serveRpc({
    bindings: definitions.map((definition) => bind(definition, implement(definition))),
    address: '127.0.0.1:0',
    authenticate({ metadata }) {
      if (bearerToken(metadata) !== 'secret')
        throw new CoppiceError(ProblemCode.UNAUTHENTICATED, 'Wrong token.');
    },
    async check() {},
    log: silentLogger,
  });
  cleanups.push(server.stop);
  return { stop: server.stop, endpoint: { address: server.address, token: 'secret', local: false } };
}

function linkTo(endpoint, options = {}) {
  const link = new GatewayLink(endpoint, options);
  cleanups.push(() => link.close());
  return link;
}

const unavailable = () => new CoppiceError(ProblemCode.UNAVAILABLE, 'The store is away.');
const event = (cursor, change?) => ({ item: { $case: 'event', event: { cursor, change } } });
const delta = (offset, text) => ({
  item: { $case: 'delta', delta: { draftId: 1, channel: Channel.TEXT, offset, text } },
});
const getSession = ({ sessions }) => sessions.getSession({ sessionId: 's' });

async function take(count, items) {
  const taken = [];
  for await (const item of items) if (taken.push(item) === count) break;
  return taken;
}

describe('a link', () => {
  test("throws the server's own error, and doesn't repeat a lasting one", async () => {
    const { endpoint } = await serve({});
    let tries = 0;
    const call = linkTo({ ...endpoint, token: 'wrong' }).call((client) => (tries++, getSession(client)));
    await expect(call).rejects.toMatchObject({ code: ProblemCode.UNAUTHENTICATED, message: 'Wrong token.' });
    expect(tries).toBe(1);
  });

  test('finds a gateway that came back elsewhere, and tells of it once', async () => {
    const [first, second] = [
      await serve({}),
      await serve({ getSession: async () => ({ session: { id: 's' } }) }),
    ];
    await first.stop();
    const told = [];
    const found = [undefined, second.endpoint];
    const link = linkTo(first.endpoint, {
      findAgain: async () => found.shift(),
      onLost: () => told.push('lost'),
      onBack: () => told.push('back'),
    });
    expect((await link.call(getSession)).session.id).toBe('s');
    expect(told).toEqual(['lost', 'back']);
  });

  test('gives up when its patience ends', async () => {
    const { endpoint, stop } = await serve({});
    await stop();
    await expect(linkTo(endpoint, { patienceMs: 100 }).call(getSession)).rejects.toMatchObject({
      code: ProblemCode.UNAVAILABLE,
      message: expect.stringContaining(endpoint.address),
    });
  });

  test('goes to loopback directly, whatever proxy is set', async () => {
    const [{ endpoint }, proxy] = [await serve({}), await serve({})];
    await proxy.stop();
    process.env.grpc_proxy = `http://${proxy.endpoint.address}`;
    cleanups.push(() => delete process.env.grpc_proxy);
    await expect(getSession(linkTo(endpoint).client)).resolves.toBeDefined();
  });

  test('offers the environment only to a local gateway', async () => {
    const { endpoint } = await serve({});
    const environment = { KEY: 'k', UNSET: undefined };
    expect(linkTo(endpoint, { environment }).environment).toEqual({});
    expect(linkTo({ ...endpoint, local: true }, { environment }).environment).toStrictEqual({ KEY: 'k' });
  });
});

describe('a watch', () => {
  test('goes on from its cursor, and repeats no text', async () => {
    const cursors = [];
    const { endpoint } = await serve({
      async *watchSession({ cursor }) {
        if (cursors.push(cursor) === 1) {
          yield* [event(4), delta(0, 'naï')];
          throw unavailable();
        }
        yield* [delta(0, 'na'), delta(2, 'ïve'), event(5)];
      },
    });
    const items = await take(4, watchSession(linkTo(endpoint), { sessionId: 's', cursor: 3 }));
    expect(items.map((item) => item.event?.cursor ?? item.delta.text)).toEqual([4, 'naï', 've', 5]);
    expect(cursors).toEqual([3, 4]);
  });

  test('takes a silent stream for dead', async () => {
    let calls = 0;
    const { endpoint } = await serve({
      async *watchSession(_request, { signal }) {
        if (++calls === 1) await once(signal, 'abort');
        yield event(1);
      },
    });
    const [item] = await take(1, watchSession(linkTo(endpoint), { sessionId: 's' }, { silenceMs: 300 }));
    expect(item.event.cursor).toBe(1);
    expect(calls).toBeGreaterThan(1);
  });

  test('of a profile says when changes may have been missed', async () => {
    let calls = 0;
    const { endpoint } = await serve({
      async *watchProfile() {
        yield { item: { $case: 'session', session: { id: `s${++calls}` } } };
        throw unavailable();
      },
    });
    const changes = await take(4, watchProfile(linkTo(endpoint), 'default'));
    expect(changes.map((session) => session?.id)).toEqual([undefined, 's1', undefined, 's2']);
  });

  test("ends with its signal's reason", async () => {
    const stop = new AbortController();
    const { endpoint } = await serve({
      async *watchSession(_request, { signal }) {
        stop.abort(new Error('Enough.'));
        await once(signal, 'abort');
        yield event(1);
      },
    });
    const items = watchSession(linkTo(endpoint), { sessionId: 's' }, { signal: stop.signal });
    await expect(items.next()).rejects.toThrow('Enough.');
  });

  test('passes each character on once, however the tries are cut', () => {
    const cuts = fc.array(fc.nat(40), { maxLength: 6 });
    const property = fc.property(
      fc.string({ unit: 'binary', maxLength: 40 }),
      fc.array(cuts),
      (text, tries) => {
        const characters = [...text];
        const unseenPartOf = createUnseenTextFilter();
        let passed = '';
        for (const ends of [...tries, [40]]) {
          let start = 0;
          for (const end of ends.toSorted((a, b) => a - b)) {
            const offset = Buffer.byteLength(characters.slice(0, start).join(''));
            passed +=
              unseenPartOf(Delta.create({ offset, text: characters.slice(start, end).join('') }))?.text ?? '';
            start = end;
          }
        }
        expect(passed).toBe(text);
      },
    );
    fc.assert(property, { seed: 1 });
  });
});

test("a wait sends its prompt's environment again after a restart, and fetches an answer that it missed", async () => {
  const run = { id: 'r', sessionId: 's', state: RunState.RUNNING, replyEntryId: 2 };
  const environments = [];
  const { endpoint } = await serve({
    async *watchSession() {
      if (environments.length === 0) throw unavailable();
      yield event(1, { $case: 'run', run: { ...run, state: RunState.COMPLETED } });
    },
    configureSession: async ({ environment }) => (environments.push(environment), {}),
    getRun: async () => ({ answer: 'Done.' }),
    submitInput: async () => ({ status: { session: { id: 's' } } }),
  });
  const link = linkTo({ ...endpoint, local: true }, { environment: { KEY: 'unsent' } });
  const session = new SessionHandle(link, 's');
  await link.resendEnvironment('s');
  expect(environments).toEqual([]);
  await session.send({ text: 'Go' }, { environment: { KEY: 'k' } });
  const input = { id: 'i', state: InputState.DELIVERED, runId: 'r' };
  const status = await session.wait(InputStatus.create({ input, run, session: { id: 's' } }));
  expect(status).toMatchObject({ outcome: Outcome.COMPLETED, answer: 'Done.' });
  expect(environments).toEqual([{ KEY: 'k' }]);
});

test('an upload that is cut off begins again, and one over the limit never begins', async () => {
  const received = [];
  const { endpoint } = await serve({
    async putBlob(messages) {
      const chunks = (await take(Infinity, messages)).map(({ chunk }) => chunk);
      if (received.push(Buffer.concat(chunks)) === 1) throw unavailable();
      return { blob: { sha256: 'abc' } };
    },
  });
  const upload = (bytes) =>
    uploadAttachment(linkTo(endpoint), 'default', { name: 'a.txt', mediaType: 'text/plain', bytes });
  const bytes = Buffer.alloc(LIMITS.blobChunkBytes + 1, 'xyz');
  expect((await upload(bytes)).blob.sha256).toBe('abc');
  await expect(upload(Buffer.alloc(LIMITS.attachmentBytes + 1))).rejects.toThrow(
    'a.txt is over the limit of 32 MB',
  );
  expect(received.map((body) => body.equals(bytes))).toEqual([true, true]);
});

test('a list is read page by page', async () => {
  const { endpoint } = await serve({
    listSessions: async ({ cursor }) =>
      cursor ? { sessions: [{ id: cursor }] } : { sessions: [{ id: 'a' }], nextCursor: 'b' },
  });
  expect((await take(Infinity, listSessions(linkTo(endpoint)))).map(({ id }) => id)).toEqual(['a', 'b']);
});

test('a list is read from a cursor up to a count, and says where it goes on', async () => {
  const { endpoint } = await serve({
    listSessions: async ({ cursor, limit }) => ({
      sessions: [{ id: `${cursor} of ${limit}` }],
      nextCursor: `${Number(cursor) + 1}`,
    }),
  });
  const { items, nextCursor } = await listSessions(linkTo(endpoint)).take(2, '5');
  expect([items.map(({ id }) => id), nextCursor]).toEqual([['5 of 2', '6 of 1'], '7']);
});

describe('a session, when the answer to a try is lost', () => {
  const conflict = () => new CoppiceError(ProblemCode.CONFLICT, 'It has another revision.');

  test('retries under the same id', async () => {
    const runIds = [];
    const { endpoint } = await serve({
      async compactSession({ runId }) {
        if (runIds.push(runId) === 1) throw unavailable();
        return { run: { id: runId }, session: { id: 's' } };
      },
    });
    const { run } = await new SessionHandle(linkTo(endpoint), 's').compact();
    expect(runIds).toEqual([run.id, run.id]);
    expect(run.id).toHaveLength(36);
  });

  test.each([
    ['the lost try made it', [unavailable, conflict], Queue.STEERING, 'changed'],
    ['someone else came first', [unavailable, conflict], Queue.FOLLOW_UP, 'conflict'],
    ['no try was lost', [conflict], Queue.STEERING, 'conflict'],
  ])("tells whether a queue's refused change was made: %s", async (_name, failures, queue, expected) => {
    const { endpoint } = await serve({
      steerInput: () => Promise.reject(failures.shift()()),
      getInput: async () => ({ status: { input: { id: 'i', queue } } }),
    });
    const steering = new SessionHandle(linkTo(endpoint), 's').queue.steer({ id: 'i', revision: 1 });
    const outcome = await steering.then(
      () => 'changed',
      (error) => error.code === ProblemCode.CONFLICT && 'conflict',
    );
    expect(outcome).toBe(expected);
  });
});
