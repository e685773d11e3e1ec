import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { bundleScript } from '@coppice/testing/bundle-script';
import { makeTempDir } from '@coppice/testing/servers';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { Redis } from 'ioredis';
import { connect as connectNats } from 'nats';
import postgres from 'postgres';
import { startNats, startPostgres, startRedis } from '../index';

const wrongSecret = (server) => ({ url: server.url.replace(server.secret, 'wrong'), secret: 'wrong' });

async function withPostgres({ url }, work) {
  const sql = postgres(url, { max: 1 });
  return work(sql).finally(() => sql.end());
}

async function withRedis({ url }, work) {
  const redis = new Redis(url, { retryStrategy: null, lazyConnect: true });
  const refused = once(redis, 'error').then(([error]) => Promise.reject(error));
  return Promise.race([refused, redis.connect().then(() => work(redis))]).finally(() => redis.disconnect());
}

async function withStreams({ url, secret }, work) {
  const nats = await connectNats({ servers: url, token: secret });
  return work((await nats.jetstreamManager()).streams).finally(() => nats.close());
}

const KINDS = [
  {
    start: startPostgres,
    save: (server) => withPostgres(server, (sql) => sql`create table saved ()`),
    isSaved: (server) =>
      withPostgres(server, async (sql) => (await sql`select to_regclass('saved')`.values())[0][0] !== null),
    settings: (server) =>
      withPostgres(server, async (sql) => (await sql`select current_setting('fsync')`.values())[0][0]),
    expectedSettings: 'on',
  },
  {
    start: startRedis,
    save: (server) => withRedis(server, (redis) => redis.set('saved', 1)),
    isSaved: (server) => withRedis(server, async (redis) => (await redis.exists('saved')) === 1),
    settings: (server) =>
      withRedis(server, async (redis) => (await redis.config('GET', 'maxmemory-policy'))[1]),
    expectedSettings: 'noeviction',
  },
  {
    start: startNats,
    save: (server) => withStreams(server, (streams) => streams.add({ name: 'saved' })),
    isSaved: (server) =>
      withStreams(server, async (streams) => (await streams.names().next()).includes('saved')),
    settings: (server) =>
      withStreams(server, async (streams) => (await streams.info('saved')).config.storage),
    expectedSettings: 'file',
  },
];

const started = [];
afterEach(() => Promise.all(started.splice(0).map((server) => server.stop())));

/** It doesn't connect, since a client that comes just as Postgres is told to quit can hold that up for a minute. */
function isFree(port) {
  return new Promise((resolve) => {
    const probe = createServer().on('error', () => resolve(false));
    probe.listen(port, '127.0.0.1', () => probe.close(() => resolve(true)));
  });
}

describe.each(KINDS.map((kind) => [kind.start.name, kind]))('%s', (name, kind) => {
  async function start(options) {
    started.push(await kind.start(options));
    return started.at(-1);
  }

  test('runs behind its credential, keeps its data over a stop, a kill and a crash, and loses it to a wipe', async () => {
    // When this runs as root, the folder above is closed to the user that Postgres runs as.
    const closed = makeTempDir();
    chmodSync(closed, 0o700);
    const dir = join(closed, 'a "b" $c');
    const crashes = [];
    let noteCrash;
    const crashed = new Promise((resolve) => (noteCrash = resolve));
    const server = await start({ dir, onCrash: (reason) => noteCrash(crashes.push(reason)) });
    await kind.save(server);
    expect(await kind.settings(server)).toBe(kind.expectedSettings);
    await expect(kind.isSaved(wrongSecret(server))).rejects.toThrow(/password|authorization/i);
    expect(execFileSync('ps', ['-ww', '-o', 'args=', '-p', `${server.pid}`]).toString()).not.toContain(
      server.secret,
    );
    expect(statSync(closed).mode & 0o777).toBe(0o700);

    const crash = () => (process.kill(server.pid, 'SIGKILL'), crashed);
    for (const end of [server.stop, server.kill, crash]) {
      await end();
      expect(server.pid).toBeUndefined();
      await server.start();
      expect(await kind.isSaved(server)).toBe(true);
    }
    await server.wipe();
    await server.start();
    expect(await kind.isSaved(server)).toBe(false);
    expect(crashes).toEqual([expect.stringContaining('SIGKILL')]);
  }, 120_000);

  test('ends when the process that started it is killed, and a successor takes its folder over', async () => {
    const dir = makeTempDir();
    const script = `import { ${name} } from '@coppice/servers';
      console.log((await ${name}({ dir: process.argv[2], disposable: true })).port);`;
    const owner = spawn(process.execPath, [await bundleScript(script, import.meta.url), dir], {
      stdio: ['ignore', 'pipe', 'inherit'],
      env: process.env,
    });
    const port = Number(String(await once(owner.stdout, 'data')));
    expect(await isFree(port)).toBe(false);
    owner.kill('SIGKILL');
    await vi.waitUntil(() => isFree(port), { timeout: 45_000 });

    expect(await kind.isSaved(await start({ dir, port, disposable: true }))).toBe(false);
  });
});

test('a port that is asked for and taken is an error that says so', async () => {
  const squatter = createServer().listen(0, '127.0.0.1');
  await once(squatter, 'listening');
  const { port } = squatter.address();
  const starting = startRedis({ dir: makeTempDir(), port }).finally(() => squatter.close());
  await expect(starting).rejects.toThrow(
    new RegExp(`Redis didn't start on port ${port}.*already in use`, 's'),
  );
});
