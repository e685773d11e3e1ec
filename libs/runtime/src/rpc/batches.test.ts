import { once } from 'node:events';
import { CALLER_HEADER, CoppiceError, ProblemCode } from '@coppice/protocol';
import { afterEach, describe, expect, test } from 'vitest';
import { Metadata } from 'nice-grpc';
import { bindBatches, connectRemote, createLogger, serveRpc } from '../index';
import { bindTestService, TestDefinition } from './test-service';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

function signalled() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  return { promise, resolve };
}

/** `grpcCalls` counts what crosses the wire, since each is authenticated once. */
async function start(unary = async ({ runId }, _context) => ({ executionId: runId }), refusal?) {
  const logged = [];
  const log = createLogger('store', { write: (line) => void logged.push(JSON.parse(line)) });
  const bindings = [bindTestService({ unary })];
  let grpcCalls = 0;
  const server = await serveRpc({
    bindings: [...bindings, bindBatches(bindings, log)],
    address: '127.0.0.1:0',
    authenticate() {
      grpcCalls++;
      if (refusal) throw refusal;
    },
    async check() {},
    log,
  });
  const { address } = server;
  const connection = connectRemote({ address, token: 'secret', peer: 'store', batchedMethods: ['unary'] });
  cleanups.push(server.stop, connection.close);
  const client = connection.client(TestDefinition);
  const call = (runId, options?) => client.unary({ runId }, options).then(({ executionId }) => executionId);
  return { server, call, logged, grpcCalls: () => grpcCalls };
}

const failureOf = (call) => call.then(undefined, ({ code, message }) => ({ code, message }));

describe('calls that are made at one moment', () => {
  test.each([
    [1, 1],
    [2, 1],
    [64, 1],
    [65, 2],
    [200, 4],
  ])('each get their own answer: %i go as %i', async (count, expected) => {
    const { call, grpcCalls } = await start();
    const ids = Array.from({ length: count }, (_, index) => `run ${index}`);
    expect(await Promise.all(ids.map((id) => call(id)))).toEqual(ids);
    expect(grpcCalls()).toBe(expected);
  });

  test('each keep their own caller, or their lack of one', async () => {
    const { call, grpcCalls } = await start(async (_request, { metadata }) => ({
      executionId: metadata.get(CALLER_HEADER)?.join() ?? 'none',
    }));
    const as = (...bytes) => ({ metadata: Metadata({ [CALLER_HEADER]: Uint8Array.from(bytes) }) });
    expect(await Promise.all([call('', as(1)), call(''), call('', as(2, 3))])).toEqual(['1', 'none', '2,3']);
    expect(grpcCalls()).toBe(1);
  });

  test('neither fail together nor wait for one another', async () => {
    const held = signalled();
    const { call, logged } = await start(async ({ runId }) => {
      if (runId === 'slow') await held.promise;
      if (runId === 'refused') throw new CoppiceError(ProblemCode.LEASE_LOST, 'Too late.');
      if (runId === 'buggy') throw new TypeError('Oops');
      return { executionId: runId };
    });

    const slow = call('slow');
    expect(await Promise.all([failureOf(call('refused')), failureOf(call('buggy')), call('quick')])).toEqual([
      { code: ProblemCode.LEASE_LOST, message: 'Too late.' },
      { code: ProblemCode.INTERNAL, message: 'Oops' },
      'quick',
    ]);
    expect(logged).toMatchObject([{ method: '/coppice.test.Test/Unary' }]);
    held.resolve();
    expect(await slow).toBe('slow');
  });

  test('each have their own deadline and signal, and the batch is cancelled when the last has left', async () => {
    const [reached, cancelled] = [signalled(), signalled()];
    const { call } = await start(async ({ runId }, { signal }) => {
      reached.resolve();
      if (runId !== 'stays') await once(signal, 'abort').then(cancelled.resolve);
      return { executionId: runId };
    });
    const leaving = new AbortController();

    const late = failureOf(call('late', { timeoutMs: 20 }));
    const left = failureOf(call('leaves', { signal: leaving.signal }));
    expect(await call('stays')).toBe('stays');
    expect(await late).toEqual({
      code: ProblemCode.UNAVAILABLE,
      message: "store didn't answer within 20 ms.",
    });
    await reached.promise;
    leaving.abort(new Error('Left'));
    expect(await left).toMatchObject({ message: 'Left' });
    await cancelled.promise;
  });

  test('leave out one whose caller has already left', async () => {
    const seen = [];
    const { call } = await start(async ({ runId }) => ({ executionId: `${seen.push(runId)}` }));
    const leaving = new AbortController();
    const calls = [call('a'), failureOf(call('b', { signal: leaving.signal })), call('c')];
    leaving.abort();
    await Promise.all(calls);
    expect(seen).toEqual(['a', 'c']);
  });

  test('leave a large request to go alone', async () => {
    const { call, grpcCalls } = await start();
    const ids = ['a', 'x'.repeat(70_000), 'b'];
    expect(await Promise.all(ids.map((id) => call(id)))).toEqual(ids);
    expect(grpcCalls()).toBe(2);
  });

  test("leave a request that can't be encoded to fail alone", async () => {
    const { call } = await start();
    expect(await Promise.all([call('a'), failureOf(call(Object.create(null))), call('b')])).toMatchObject([
      'a',
      { code: ProblemCode.INTERNAL },
      'b',
    ]);
  });

  test('get replies that together are larger than a message may be', async () => {
    const { call } = await start(async ({ runId }) => ({ executionId: runId.repeat(24e6) }));
    const replies = await Promise.all(['a', 'b', 'c'].map((id) => call(id)));
    expect(replies.map((reply) => `${reply.length} of ${reply.at(-1)}`)).toEqual([
      '24000000 of a',
      '24000000 of b',
      '24000000 of c',
    ]);
  });

  test('are all refused, and none is run, without the credential', async () => {
    const seen = [];
    const refusal = new CoppiceError(ProblemCode.UNAUTHENTICATED, 'Who are you?');
    const { call } = await start(async ({ runId }) => ({ executionId: `${seen.push(runId)}` }), refusal);
    const refused = { code: ProblemCode.UNAUTHENTICATED, message: 'Who are you?' };
    expect(await Promise.all([failureOf(call('a')), failureOf(call('b'))])).toEqual([refused, refused]);
    expect(seen).toEqual([]);
  });

  test('are finished by a server that is stopping, even after it has ended its streams', async () => {
    const reached = signalled();
    const { call, server } = await start(async ({ runId }, { signal }) => {
      reached.resolve();
      await once(signal, 'abort');
      return { executionId: runId };
    });
    const calls = Promise.all([call('a'), call('b')]);
    await reached.promise;
    await server.stop();

    expect(await calls).toEqual(['a', 'b']);
    const unavailable = { code: ProblemCode.UNAVAILABLE };
    expect(await Promise.all([failureOf(call('c')), failureOf(call('d'))])).toMatchObject([
      unavailable,
      unavailable,
    ]);
  });
});
