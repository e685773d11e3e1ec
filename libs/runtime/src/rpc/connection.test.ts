import { once } from 'node:events';
import { Readable } from 'node:stream';
import { AdminServiceDefinition, CoppiceError, EventBatch, ProblemCode } from '@coppice/protocol';
import { afterEach, describe, expect, test } from 'vitest';
import { Metadata } from 'nice-grpc';
import { connectInProcess, connectRemote, createLogger, relaying, serveRpc } from '../index';
import { bindTestService, TestDefinition } from './test-service';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

const collect = (stream) => Readable.from(stream).toArray();
const runs = (...ids) => Readable.from(ids.map((runId) => ({ runId })));
const batch = (executionId) => EventBatch.create({ executionId });

function signalled() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  return { promise, resolve };
}

async function overGrpc(bindings, log) {
  const server = await serveRpc({
    bindings,
    address: '127.0.0.1:0',
    authenticate() {},
    async check() {},
    log,
  });
  cleanups.push(server.stop);
  return connectRemote({ address: server.address, token: 'secret', peer: 'store' });
}

describe.each([
  ['over gRPC', overGrpc],
  ['in process', connectInProcess],
])('a connection %s', (_name, connect) => {
  async function start(overrides?) {
    const logged = [];
    const log = createLogger('store', { write: (line) => void logged.push(JSON.parse(line)) });
    const connection = await connect([bindTestService(overrides)], log);
    cleanups.push(() => connection.close());
    return { connection, client: connection.client(TestDefinition), logged };
  }

  test('carries all four kinds of method', async () => {
    const { client, connection } = await start();
    await connection.check();
    expect(await client.unary({ runId: 'a' })).toEqual(batch('a'));
    expect(await collect(client.download({ runId: 'ab' }))).toEqual([batch('a'), batch('b')]);
    expect(await client.upload(runs('a', 'b'))).toEqual(batch('ab'));
    expect(await collect(client.converse(runs('a', 'b')))).toEqual([batch('a'), batch('b')]);
  });

  test('fills in the defaults of a request, and passes its metadata on', async () => {
    let seen;
    const { client } = await start({
      async unary(request, context) {
        seen = { request, caller: [...context.metadata.get('caller-bin')] };
        return {};
      },
    });
    await client.unary({}, { metadata: Metadata({ 'caller-bin': Uint8Array.of(0, 255) }) });
    expect(seen).toEqual({ request: { sessionId: '', runId: '' }, caller: [0, 255] });
  });

  test('can be relayed through, and the far end gets the response or the error', async () => {
    const { connection } = await start({
      async unary({ runId }) {
        if (!runId) throw new CoppiceError(ProblemCode.NOT_FOUND, 'No such run.');
        return { executionId: runId };
      },
    });
    const definition = relaying(TestDefinition, ['unary']);
    const inner = connection.client(definition);
    const relay = { ...bindTestService({ unary: (request) => inner.unary(request) }), definition };
    const outer = await overGrpc([relay], createLogger('gateway'));
    cleanups.push(() => outer.close());

    expect(await outer.client(TestDefinition).unary({ runId: 'é 😀' })).toEqual(batch('é 😀'));
    await expect(outer.client(TestDefinition).unary({})).rejects.toMatchObject({
      code: ProblemCode.NOT_FOUND,
    });
  });

  test('gives a relayed response as its bytes, and the other responses as messages', async () => {
    const { connection } = await start();
    const client = connection.client(relaying(TestDefinition, ['unary']));

    const { bytes } = await client.unary({ runId: 'a' });
    expect(EventBatch.decode(bytes)).toEqual(batch('a'));
    expect(await collect(client.download({ runId: 'b' }))).toEqual([batch('b')]);
  });

  test('carries a message larger than gRPC allows by default', async () => {
    const { client } = await start();
    expect((await client.unary({ runId: 'x'.repeat(9e6) })).executionId.length).toBe(9e6);
  });

  test('throws the CoppiceError that the handler threw, also in the midst of a stream', async () => {
    const thrown = { code: ProblemCode.CONFLICT, message: 'Zu spät\n\0 😀', retryable: true };
    const { client, logged } = await start({
      unary: () => Promise.reject(CoppiceError.from(thrown)),
      async *download() {
        yield {};
        throw CoppiceError.from(thrown);
      },
    });
    await expect(client.unary({})).rejects.toBeInstanceOf(CoppiceError);
    await expect(client.unary({})).rejects.toMatchObject(thrown);
    await expect(collect(client.download({}))).rejects.toMatchObject(thrown);
    expect(logged).toEqual([]);
  });

  test('logs a bug, and names it INTERNAL', async () => {
    const { client, logged } = await start({ unary: () => Promise.reject(new TypeError('oops')) });
    await expect(client.unary({})).rejects.toMatchObject({
      code: ProblemCode.INTERNAL,
      message: 'oops',
      retryable: false,
    });
    expect(logged).toMatchObject([
      { level: 'error', method: '/coppice.test.Test/Unary', err: { message: 'oops' } },
    ]);
  });

  test('names a method that the other side lacks', async () => {
    const { connection } = await start();
    await expect(connection.client(AdminServiceDefinition).runGc({})).rejects.toMatchObject({
      code: ProblemCode.INTERNAL,
      message: expect.stringContaining("doesn't have /coppice.v1.AdminService/RunGc"),
    });
  });

  test.each([
    ['a call', (client, options) => client.unary({}, options)],
    ['a stream', (client, options) => collect(client.download({}, options))],
  ])('an abort ends %s at once, though the handler never returns', async (_kind, call) => {
    const [started, told] = [signalled(), signalled()];
    const hang = async (_request, { signal }) => {
      signal.addEventListener('abort', told.resolve);
      started.resolve();
      await new Promise(() => {});
    };
    const { client, logged } = await start({
      unary: hang,
      async *download(request, context) {
        yield await hang(request, context);
      },
    });
    const caller = new AbortController();
    const reason = new Error('enough');
    const result = call(client, { signal: caller.signal });
    await started.promise;
    caller.abort(reason);
    await expect(result).rejects.toBe(reason);
    await told.promise;
    await expect(call(client, { signal: caller.signal })).rejects.toBe(reason);
    expect(logged).toEqual([]);
  });

  test('a reader that leaves ends the handler', async () => {
    const ended = signalled();
    const { client } = await start({
      async *download(_request, { signal }) {
        try {
          yield { executionId: 'only' };
          if (!signal.aborted) await once(signal, 'abort');
        } finally {
          ended.resolve(signal.aborted);
        }
      },
    });
    for await (const response of client.download({})) {
      expect(response).toEqual(batch('only'));
      break;
    }
    expect(await ended.promise).toBe(true);
  });

  test("an upload that fails rejects with the caller's own error", async () => {
    const { client, logged } = await start();
    const failure = new Error('the file vanished');
    async function* broken() {
      yield { runId: 'a' };
      throw failure;
    }
    await expect(client.upload(broken())).rejects.toBe(failure);
    expect(logged).toEqual([]);
  });

  test('a call past its deadline is UNAVAILABLE, and Infinity lifts the deadline', async () => {
    const { client } = await start({
      unary: ({ runId }) => (runId ? new Promise(() => {}) : Promise.resolve({})),
    });
    await expect(client.unary({ runId: 'hang' }, { timeoutMs: 20 })).rejects.toMatchObject({
      code: ProblemCode.UNAVAILABLE,
      message: "store didn't answer within 20 ms.",
    });
    expect(await client.unary({}, { timeoutMs: Infinity })).toEqual(batch(''));
  });

  test('is UNAVAILABLE once closed', async () => {
    const { client, connection } = await start();
    connection.close();
    await expect(client.unary({})).rejects.toMatchObject({ code: ProblemCode.UNAVAILABLE });
    await expect(connection.check()).rejects.toMatchObject({ code: ProblemCode.UNAVAILABLE });
  });
});
