import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { ChannelCredentials, createChannel, createClient, Metadata, Status } from 'nice-grpc';
import { HealthDefinition } from 'nice-grpc-server-health';
import { generate } from 'selfsigned';
import {
  AddressInUseError,
  bearerToken,
  connectRemote,
  retryWhileUnavailable,
  sameSecret,
  serveRpc,
  silentLogger,
} from '../index';
import { bindTestService, TestDefinition } from './test-service';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

async function serve(overrides = {}, options = {}) {
  const server = await serveRpc({
    bindings: [bindTestService(overrides)],
    address: '127.0.0.1:0',
    authenticate({ metadata }) {
      if (!sameSecret(bearerToken(metadata), 'secret'))
        throw new CoppiceError(ProblemCode.UNAUTHENTICATED, 'Wrong token.');
    },
    async check() {},
    log: silentLogger,
    ...options,
  });
  cleanups.push(server.stop);
  return server;
}

function dial(address, token = 'secret') {
  const connection = connectRemote({ address, token, peer: 'The store' });
  cleanups.push(() => connection.close());
  return {
    connection,
    client: connection.client(TestDefinition),
    health: connection.client(HealthDefinition),
  };
}

/** A client that knows nothing of Coppice. */
function plainClient(address, credentials?) {
  const channel = createChannel(address, credentials);
  cleanups.push(() => channel.close());
  return createClient(TestDefinition, channel, {
    '*': { metadata: Metadata({ authorization: 'bearer secret' }) },
  });
}

async function temporaryPath(name) {
  const dir = await mkdtemp(join(tmpdir(), 'rpc-'));
  cleanups.push(() => rm(dir, { recursive: true }));
  return join(dir, name);
}

const first = (stream) => stream[Symbol.asyncIterator]().next();

describe('serving', () => {
  test('refuses every kind of call with a wrong token, health too', async () => {
    const { client, health } = dial((await serve()).address, 'wrong');
    async function* none() {}
    const calls = [
      () => client.unary({}),
      () => client.upload(none()),
      () => first(client.download({})),
      () => first(client.converse(none())),
      () => health.check({ service: '' }),
      () => first(health.watch({ service: '' })),
    ];
    for (const call of calls)
      await expect(call()).rejects.toMatchObject({ code: ProblemCode.UNAUTHENTICATED });
  });

  test('health follows the check, and gives the reason', async () => {
    let trouble = '';
    const check = () => (trouble ? Promise.reject(new Error(trouble)) : Promise.resolve());
    const { connection, health } = dial((await serve({}, { check })).address);
    const changes = health.watch({ service: 'coppice.test.Test' })[Symbol.asyncIterator]();
    expect((await changes.next()).value).toEqual({ status: 1 });
    trouble = 'Postgres is down.';
    await expect(connection.check()).rejects.toThrow("The store can't serve: Postgres is down.");
    expect((await changes.next()).value).toEqual({ status: 2 });
    await changes.return();
    await expect(health.check({ service: 'nope' })).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
  });

  test('a huge or ill-formed message still arrives, cut short, with its status', async () => {
    const message = `\ud83d ${'😀'.repeat(100_000)}`;
    const { address } = await serve({
      unary: () => Promise.reject(new CoppiceError(ProblemCode.NOT_FOUND, message)),
    });
    await expect(dial(address).client.unary({})).rejects.toMatchObject({
      code: ProblemCode.NOT_FOUND,
      message: `\ufffd ${'😀'.repeat(999)}…`,
    });
    await expect(plainClient(address).unary({})).rejects.toMatchObject({
      code: Status.NOT_FOUND,
      details: `\ufffd ${'😀'.repeat(174)}…`,
    });
  });

  test('a response that cannot be encoded is a bug, not an outage to retry', async () => {
    const { address } = await serve({ unary: async () => ({ draftId: -1 }) });
    await expect(dial(address).client.unary({})).rejects.toMatchObject({ code: ProblemCode.INTERNAL });
  });

  test('speaks TLS', async () => {
    const { cert, private: key } = await generate([{ name: 'commonName', value: 'localhost' }], {
      keyType: 'ec',
      algorithm: 'sha256',
      extensions: [{ name: 'subjectAltName', altNames: [{ type: 2, value: 'localhost' }] }],
    });
    const tls = { cert: Buffer.from(cert), key: Buffer.from(key) };
    const { address } = await serve({}, { tls });
    const secure = plainClient(
      address.replace('127.0.0.1', 'localhost'),
      ChannelCredentials.createSsl(tls.cert),
    );
    expect(await secure.unary({ runId: 'a' })).toMatchObject({ executionId: 'a' });
    await expect(plainClient(address).unary({})).rejects.toMatchObject({ code: Status.UNAVAILABLE });
    await expect(serve({}, { tls: { ...tls, key: Buffer.from('no key') } })).rejects.toMatchObject({
      code: ProblemCode.BAD_CONFIG,
    });
  });

  test('tells a port or a socket that is in use from other failures', async () => {
    for (const wanted of ['127.0.0.1:0', `unix:${await temporaryPath('s')}`]) {
      const { address } = await serve({}, { address: wanted });
      await expect(serve({}, { address })).rejects.toBeInstanceOf(AddressInUseError);
      await dial(address).connection.check();
    }
    await expect(
      serve({}, { address: `unix:${await temporaryPath('s'.repeat(120))}` }),
    ).rejects.toMatchObject({
      code: ProblemCode.BAD_CONFIG,
      message: expect.stringContaining('at most'),
    });
  });

  test("takes over a killed process's socket, but no other file", async () => {
    const path = await temporaryPath('a, ü #1 100%');
    const listenAndDie = `require('net').createServer().listen(process.argv[1], () => process.kill(process.pid, 'SIGKILL'))`;
    await once(spawn(process.execPath, ['-e', listenAndDie, path]), 'exit');
    await dial((await serve({}, { address: `unix:${path}` })).address).connection.check();

    const notes = await temporaryPath('notes');
    await writeFile(notes, 'mine');
    await expect(serve({}, { address: `unix:${notes}` })).rejects.toBeInstanceOf(AddressInUseError);
    expect(await readFile(notes, 'utf8')).toBe('mine');
  });

  test('a stop lets a call finish, and ends a watch as UNAVAILABLE', async () => {
    let onCall, onWatchEnd;
    const called = new Promise((resolve) => (onCall = resolve));
    const watchEnded = new Promise((resolve) => (onWatchEnd = resolve));
    const server = await serve({
      async unary() {
        onCall();
        await watchEnded;
        return { executionId: 'finished' };
      },
      async *download(_request, { signal }) {
        yield {};
        await once(signal, 'abort');
        onWatchEnd();
      },
    });
    const { client } = dial(server.address);
    const watch = client.download({})[Symbol.asyncIterator]();
    await watch.next();
    const call = client.unary({});
    await called;
    const stopped = server.stop();
    await expect(watch.next()).rejects.toMatchObject({
      code: ProblemCode.UNAVAILABLE,
      message: 'The server is stopping. Try again.',
    });
    expect(await call).toMatchObject({ executionId: 'finished' });
    await stopped;
  });

  test('a stop cuts off a call that never ends', async () => {
    const server = await serve({ unary: () => new Promise(() => void server.stop()) });
    await expect(dial(server.address).client.unary({})).rejects.toMatchObject({
      code: ProblemCode.UNAVAILABLE,
    });
    await server.stop();
  });
});

describe('connecting', () => {
  const named = (executionId, options?) => serve({ unary: async () => ({ executionId }) }, options);
  const ask = async (client) => (await retryWhileUnavailable(() => client.unary({}))).executionId;
  const askUntil = async (client, name) => {
    while ((await ask(client)) !== name);
  };
  const askFourTimes = async (client) => {
    const names = [];
    while (names.length < 4) names.push((await client.unary({})).executionId);
    return names.sort().join('');
  };

  test('takes turns over a list, goes on without a store that stops, and takes it back', async () => {
    const [a, b] = [await named('a'), await named('b')];
    const { client } = dial(`${a.address.replace('127.0.0.1', 'localhost')}, ${b.address},`);
    await askUntil(client, 'a');
    await askUntil(client, 'b');
    expect(await askFourTimes(client)).toBe('aabb');
    await a.stop();
    expect([await ask(client), await ask(client)]).toEqual(['b', 'b']);
    await named('c', { address: a.address });
    await askUntil(client, 'c');
  });

  test('drops a store that is frozen', async () => {
    const [a, b] = [await named('a'), await named('b')];
    const sockets = [];
    let frozen = false;
    const relay = createServer((near) => {
      sockets.push(near.on('error', () => {}));
      if (frozen) return;
      const far = connect(Number(a.address.split(':')[1]), '127.0.0.1').on('error', () => {});
      sockets.push(far);
      near.pipe(far).pipe(near);
    }).listen(0, '127.0.0.1');
    await once(relay, 'listening');
    cleanups.push(() => [relay.close(), sockets.forEach((socket) => socket.destroy())]);
    const { client } = dial(`127.0.0.1:${relay.address().port},${b.address}`);
    await askUntil(client, 'a');
    await askUntil(client, 'b');

    frozen = true;
    for (const socket of sockets) socket.unpipe();
    const options = { timeoutMs: Infinity };
    const outcomes = await Promise.allSettled([client.unary({}, options), client.unary({}, options)]);
    expect(outcomes.map(({ reason, value }) => reason?.code ?? value.executionId).sort()).toEqual([
      ProblemCode.UNAVAILABLE,
      'b',
    ]);
    expect(await askFourTimes(client)).toBe('bbbb');
  });

  test('names a peer that is down', async () => {
    const server = await serve();
    await server.stop();
    await expect(dial(server.address).client.unary({})).rejects.toMatchObject({
      code: ProblemCode.UNAVAILABLE,
      message: expect.stringMatching(/^The store can't be reached: .*ECONNREFUSED/),
    });
  });

  test('ignores an HTTP proxy', async () => {
    const proxy = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
    await once(proxy, 'listening');
    vi.stubEnv('grpc_proxy', `http://127.0.0.1:${proxy.address().port}`);
    vi.stubEnv('no_grpc_proxy', 'none');
    cleanups.push(() => [proxy.close(), vi.unstubAllEnvs()]);
    expect(await dial((await named('a')).address).client.unary({})).toMatchObject({ executionId: 'a' });
  });

  test.each(['', 'store', 'http://store:1', 'a:1,b'])('refuses the address "%s"', (address) => {
    expect(() => dial(address)).toThrow('Give HOST:PORT');
  });
});

test('a missing or empty secret matches nothing', () => {
  expect([sameSecret('', ''), sameSecret(undefined, undefined), sameSecret('a', 'ab')]).toEqual([
    false,
    false,
    false,
  ]);
  expect(bearerToken(Metadata({ authorization: 'Basic abc' }))).toBeUndefined();
});
