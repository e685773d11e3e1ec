import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { CoppiceError, Delta, ProblemCode } from '@coppice/protocol';
import {
  createLogger,
  currentTraceparent,
  silentLogger as log,
  startTracing,
  withTraceparent,
} from '@coppice/runtime';
import { makeTempDir, startTestRedis } from '@coppice/testing/servers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { connectBullMq } from './bullmq/bullmq-jobs';
import { createLocalJobs } from './index';

const EVERY_SECOND = '* * * * * *';

const newKind = (concurrency = 1) => ({ name: randomUUID(), request: Delta, result: Delta, concurrency });
const note = (text) => Delta.create({ text });
const echo = async (request) => request;
const unavailable = (text) => ({ code: ProblemCode.UNAVAILABLE, message: expect.stringContaining(text) });
const failureOf = (work) => work.then(() => 'no failure', echo);

/** A handler that records its requests. With `hold`, each job lasts until `release` or its worker's close. */
function recorder({ hold = false } = {}) {
  const texts = [];
  const events = new EventEmitter();
  return {
    texts,
    async handle(request, signal) {
      const released = hold && once(events, 'release', { signal });
      texts.push(request.text);
      events.emit('start');
      await released;
      return request;
    },
    async until(isEnough) {
      while (!isEnough(texts)) await once(events, 'start');
      return texts;
    },
    started(count) {
      return this.until(({ length }) => length >= count);
    },
    release() {
      hold = false;
      events.emit('release');
    },
  };
}

/** A schedule of one tick, a moment from now. The next is a day later. */
function soon(id) {
  const due = new Date(Date.now() + 2500);
  const cron = `${due.getUTCSeconds()} ${due.getUTCMinutes()} ${due.getUTCHours()} * * *`;
  return { schedule: { id, cron, timeZone: 'UTC' }, passed: sleep(due - Date.now()) };
}

let tracing, sharedRedis;
beforeAll(async () => {
  Object.assign(process.env, { OTEL_TRACES_EXPORTER: 'console', OTEL_TRACES_SAMPLER: 'always_off' });
  [tracing, sharedRedis] = await Promise.all([startTracing('test'), startTestRedis()]);
});
afterAll(() => Promise.all([tracing.stop(), sharedRedis.stop()]));

/** Many of these wait for the clock, so they run together. Each call of `open` is a start of the process. */
function contract(name, check) {
  test.concurrent.each(['in process', 'BullMQ'])(`${name}: %s`, async (side) => {
    const stateDir = makeTempDir();
    const opened = [];
    async function open() {
      const { url } = sharedRedis;
      opened.push(side === 'BullMQ' ? await connectBullMq({ url, log }) : createLocalJobs({ stateDir, log }));
      return opened.at(-1);
    }
    try {
      await check(await open(), open);
    } finally {
      await Promise.all(opened.map((jobs) => jobs.close()));
    }
  });
}

contract('all who give a key share one job, during it and after', async (jobs) => {
  const [kind, worker, leaving] = [newKind(5), recorder({ hold: true }), new AbortController()];
  await jobs.work(kind, worker.handle);
  const first = failureOf(jobs.share(kind, note('first'), 'a:1', leaving.signal));
  await worker.started(1);
  const others = ['second', 'third'].map((text) => jobs.share(kind, note(text), 'a:1'));
  leaving.abort('left');
  expect(await first).toBe('left');
  worker.release();

  expect([...(await Promise.all(others)), await jobs.share(kind, note('late'), 'a:1')]).toEqual(
    Array(3).fill(note('first')),
  );
  expect(await jobs.share(kind, note('other'), 'a:2')).toEqual(note('other'));
  expect(worker.texts).toEqual(['first', 'other']);
});

contract('a shared job is done again until its outcome is worth keeping', async (jobs) => {
  const kind = { ...newKind(), isWorthKeeping: ({ text }) => text !== 'cheap' };
  const ask = () =>
    jobs.share(kind, note(''), 'key').then(
      ({ text }) => text,
      ({ message }) => message,
    );
  expect(await ask()).toContain('No worker');
  const answers = ['', 'cheap', 'dear', 'never'];
  await jobs.work(kind, async () => {
    const text = answers.shift();
    if (!text) throw new Error('failed');
    return note(text);
  });
  expect([await ask(), await ask(), await ask(), await ask()]).toEqual(['failed', 'cheap', 'dear', 'dear']);
});

contract('an enqueued job waits for a worker, and its key is taken until it ends', async (jobs) => {
  const [kind, worker] = [newKind(2), recorder({ hold: true })];
  jobs.enqueue(kind, note('first'), 'a:1');
  jobs.enqueue(kind, note('while it waits'), 'a:1');
  await jobs.work(kind, worker.handle);
  await worker.started(1);
  jobs.enqueue(kind, note('while it runs'), 'a:1');
  jobs.enqueue(kind, note('other'), 'a:2');
  await worker.started(2);
  worker.release();

  await jobs.run(kind, note('last'));
  expect(worker.texts).toEqual(['first', 'other', 'last']);
});

contract('an enqueued job frees its key, whether it ends well or not', async (jobs) => {
  const [kind, worker] = [newKind(1), recorder()];
  await jobs.work(kind, async (request, signal) => {
    await worker.handle(request, signal);
    if (request.text === 'fails') throw new Error('failed');
    return request;
  });
  for (const text of ['fails', 'works', 'works again']) {
    jobs.enqueue(kind, note(text), 'key');
    // They run one at a time, so this ends after it.
    await jobs.run(kind, note('then'));
  }
  expect(worker.texts).toEqual(['fails', 'then', 'works', 'then', 'works again', 'then']);
});

function withRedis(name, check) {
  test.concurrent(name, async () => {
    const server = await startTestRedis();
    const jobs = await connectBullMq({ url: server.url, log });
    const redis = new Redis(server.url, { lazyConnect: true });
    try {
      await check({ server, jobs, redis });
    } finally {
      redis.disconnect();
      await jobs.close();
      await server.kill();
    }
  });
}

describe('jobs', () => {
  withRedis('a job that has lost its worker twice still ends', async ({ jobs, redis }) => {
    const [kind, worker] = [newKind(3), recorder({ hold: true })];
    await jobs.work(kind, worker.handle);
    const result = jobs.run(kind, note('stubborn'));

    // The lock of a dead worker runs out.
    for (const tries of [1, 2]) {
      await worker.started(tries);
      await redis.del(await redis.keys('*:lock'));
    }
    await worker.started(3);
    worker.release();

    expect(await result).toEqual(note('stubborn'));
  });

  withRedis(
    'workers, limits and schedules come back after a kill and a wipe',
    async ({ server, jobs, redis }) => {
      const [kind, worker] = [newKind(), recorder()];
      await jobs.work(kind, worker.handle);
      await jobs.schedule(kind, { id: 'tick', cron: EVERY_SECOND }, note('tick'));

      for (const mishap of ['kill', 'wipe']) {
        await server[mishap]();
        expect(await failureOf(jobs.run(kind, note('lost')))).toMatchObject(unavailable("can't be used"));
        await expect(jobs.check()).rejects.toThrow(`Redis at 127.0.0.1:${server.port}`);
        await server.start();
        // The first may have been under way already.
        await worker.started(worker.texts.length + 2);
        expect(await jobs.run(kind, note(mishap))).toEqual(note(mishap));
      }
      expect(await redis.hget(`coppice:${kind.name}:meta`, 'concurrency')).toBe('1');
      expect(worker.texts).not.toContain('lost');
    },
  );

  withRedis('a flush fails the job under way, and schedules come back', async ({ jobs, redis }) => {
    const [kind, ticking, held, ticks] = [newKind(), newKind(), recorder({ hold: true }), recorder()];
    await jobs.work(kind, held.handle);
    await jobs.work(ticking, ticks.handle);
    await jobs.schedule(ticking, { id: 'tick', cron: EVERY_SECOND }, note('tick'));
    const failure = failureOf(jobs.run(kind, note('lost')));
    await held.started(1);

    await redis.flushall();

    expect(await failure).toMatchObject(unavailable('Redis lost the'));
    await ticks.started(ticks.texts.length + 2);
  });

  withRedis('workers and schedules may start before the server', async ({ server }) => {
    await server.stop();
    const [jobs, kind, worker] = [await connectBullMq({ url: server.url, log }), newKind(), recorder()];
    await jobs.work(kind, worker.handle);
    await jobs.schedule(kind, { id: 'tick', cron: EVERY_SECOND }, note('tick'));

    await server.start();

    expect(await worker.started(1)).toEqual(['tick']);
    await jobs.close();
  });

  withRedis('a frozen server fails a caller, and holds up no close', async ({ server, jobs }) => {
    const kind = newKind();
    await jobs.work(kind, echo);
    await jobs.run(kind, note('before'));

    process.kill(server.pid, 'SIGSTOP');

    expect(await failureOf(jobs.run(kind, note('frozen')))).toMatchObject(unavailable("can't be used"));
  });

  withRedis("finished jobs don't stay for ever", async ({ jobs, redis }) => {
    const kind = newKind();
    await jobs.work(kind, echo);
    await jobs.run(kind, note('asked for'));
    const queue = new Queue(kind.name, { connection: redis, prefix: 'coppice' });
    expect(await queue.getCompletedCount()).toBe(0);

    const anHourAgo = Date.now() - 3_600_000;
    await redis.zadd(queue.toKey('completed'), anHourAgo, 'an-old-tick');
    await jobs.run(kind, note('asked for'));

    expect(await queue.getCompletedCount()).toBe(0);
  });

  withRedis('a wrong password or address is refused, and eviction warned of', async ({ server, redis }) => {
    const wrong = `redis://:wrong@127.0.0.1:${server.port}`;
    await expect(connectBullMq({ url: wrong, log })).rejects.toThrow('refused the password');
    await expect(connectBullMq({ url: '127.0.0.1', log })).rejects.toThrow('redis://:PASSWORD@HOST:PORT');

    await redis.config('SET', 'maxmemory-policy', 'allkeys-lru');
    const lines = recorder();
    const listening = createLogger('test', { write: (line) => void lines.handle(note(line)) });
    const jobs = await connectBullMq({ url: server.url, log: listening });
    await lines.until((texts) => texts.join().includes('Set maxmemory-policy to noeviction'));
    await jobs.close();
  });

  contract("a job returns its worker's result, and runs under its caller's trace", async (jobs) => {
    const kind = newKind();
    const traceId = '1'.repeat(32);
    await jobs.work(kind, async ({ text }) => note(text && `${text} ${currentTraceparent()}`));

    const result = await withTraceparent(`00-${traceId}-${'2'.repeat(16)}-00`, () =>
      jobs.run(kind, note('nul \0 and 🌳')),
    );

    expect(result.text).toContain(`nul \0 and 🌳 00-${traceId}-`);
    expect(await jobs.run(kind, note(''))).toEqual(note(''));
  });

  contract('a failure reaches the caller, and the same request can be made again', async (jobs) => {
    const kind = newKind();
    const failures = [new CoppiceError(ProblemCode.NOT_FOUND, 'No such thing.'), new TypeError('a bug')];
    await jobs.work(kind, (request) =>
      failures.length > 0 ? Promise.reject(failures.shift()) : echo(request),
    );
    const run = () => jobs.run(kind, note('same'));

    await expect(run()).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND, message: 'No such thing.' });
    await expect(run()).rejects.toMatchObject({ code: ProblemCode.INTERNAL });
    expect(await run()).toEqual(note('same'));
  });

  contract('the limit holds over all workers, and jobs start in order', async (jobs) => {
    const kind = newKind(2);
    const [order, counts] = [[], []];
    let running = 0;
    const handle = async (request) => {
      order.push(request.text);
      counts.push(++running);
      await sleep(30);
      running--;
      return request;
    };
    await Promise.all([jobs.work(kind, handle), jobs.work(kind, handle)]);

    const requests = [...'abcdefgh'].map(note);
    expect(await Promise.all(requests.map((request) => jobs.run(kind, request)))).toEqual(requests);

    expect(Math.max(...counts)).toBeLessThanOrEqual(2);
    expect(order.indexOf('h')).toBeGreaterThan(order.indexOf('a'));
  });

  contract('a caller that gives up withdraws a job that has not started', async (jobs) => {
    const [kind, worker, givingUp] = [newKind(), recorder({ hold: true }), new AbortController()];
    await jobs.work(kind, worker.handle);
    const started = failureOf(jobs.run(kind, note('started'), givingUp.signal));
    await worker.started(1);
    const waiting = failureOf(jobs.run(kind, note('waiting'), givingUp.signal));

    givingUp.abort('enough');

    expect(await Promise.all([started, waiting])).toEqual(['enough', 'enough']);
    worker.release();
    await jobs.run(kind, note('last'));
    expect(worker.texts).toEqual(['started', 'last']);
  });

  contract('closing the last worker fails its job, and then those that wait', async (jobs) => {
    const [kind, held] = [newKind(), recorder({ hold: true })];
    const worker = await jobs.work(kind, held.handle);
    const failures = ['first', 'second'].map((text) => failureOf(jobs.run(kind, note(text))));
    await held.started(1);

    await worker.close();

    expect(await Promise.all(failures)).toMatchObject([
      unavailable('stopped before it finished'),
      unavailable(`Start the ${kind.name} service`),
    ]);
    await jobs.work(kind, held.handle);
    held.release();
    await jobs.run(kind, note('third'));
    expect(held.texts).toEqual(['first', 'third']);
  });

  contract('a schedule is replaced by its id, and ends when it is removed', async (jobs) => {
    const [kind, worker] = [newKind(), recorder()];
    const set = (id, text) => jobs.schedule(kind, { id, cron: EVERY_SECOND }, note(text));
    await jobs.work(kind, worker.handle);
    await set('a:b/c', 'replaced');
    await set('a:b/c', 'kept');
    await set('other', 'removed');
    await jobs.unschedule(kind, 'other');
    await jobs.unschedule(kind, 'unknown');

    // What came due in the meantime is out of the way after this.
    await jobs.run(kind, note(''));
    worker.texts.length = 0;
    expect(await worker.started(2)).toEqual(['kept', 'kept']);
  });

  contract('a tick that is missed between two starts fires once', async (jobs, open) => {
    const [kind, worker, { schedule, passed }] = [newKind(), recorder(), soon('daily')];
    await jobs.schedule(kind, schedule, note('tick'));
    await jobs.close();
    await passed;

    const restarted = await open();
    await restarted.schedule(kind, schedule, note('tick'));
    await Promise.all([restarted.work(kind, worker.handle), restarted.work(kind, worker.handle)]);
    await worker.started(1);
    await restarted.schedule(kind, schedule, note('tick'));

    await restarted.run(kind, note('last'));
    expect(worker.texts).toEqual(['tick', 'last']);
  });

  contract("a changed schedule doesn't make up for ticks from before the change", async (jobs) => {
    const [kind, worker, { schedule, passed }] = [newKind(), recorder(), soon('changing')];
    await jobs.work(kind, worker.handle);
    await jobs.schedule(kind, { id: 'changing', cron: '0 0 29 2 *' }, note('rare'));
    await passed;

    await jobs.schedule(kind, schedule, note('daily'));

    await jobs.schedule(kind, { id: 'clock', cron: EVERY_SECOND }, note('clock'));
    expect(await worker.started(2)).toEqual(['clock', 'clock']);
  });

  contract('a malformed schedule is refused', async (jobs) => {
    for (const schedule of [
      { cron: '' },
      { cron: '5' },
      { cron: '61 * * * *' },
      { cron: '@daily', timeZone: 'Mars' },
    ]) {
      await expect(jobs.schedule(newKind(), { id: 'bad', ...schedule }, note(''))).rejects.toMatchObject({
        code: ProblemCode.INVALID_ARGUMENT,
        message: expect.stringContaining('is no schedule'),
      });
    }
  });

  contract('closed jobs say so', async (jobs) => {
    await jobs.check();
    await jobs.close();

    await expect(jobs.check()).rejects.toMatchObject(unavailable('closed'));
    await expect(jobs.run(newKind(), note(''))).rejects.toMatchObject({ code: ProblemCode.UNAVAILABLE });
  });
});
