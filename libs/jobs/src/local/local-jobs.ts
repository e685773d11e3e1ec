import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { type Logger, unlessAborted } from '@coppice/runtime';
import { LRUCache } from 'lru-cache';
import { checkSchedule } from '../cron';
import {
  isWorthKeeping,
  type JobOutcome,
  KEEP_FINISHED,
  performer,
  requestedJob,
  resultOf,
  scheduledJob,
} from '../job-data';
import type { JobKind, Jobs } from '../jobs';
import { LocalQueue } from './local-queue';
import { Ticker } from './ticker';

export interface LocalJobsOptions {
  readonly log: Logger;
  /** Keeps the time of each schedule's last tick, so that one missed between two starts is made up. */
  readonly stateDir: string;
}

/** The jobs of services that share a process. */
export function createLocalJobs({ log, stateDir }: LocalJobsOptions): Jobs {
  const queues = new Map<string, LocalQueue>();
  const tickersByPath = new Map<string, Ticker>();
  const enqueued = new Set<string>();
  const shared = new LRUCache<string, Promise<JobOutcome>>({
    max: KEEP_FINISHED.count,
    ttl: KEEP_FINISHED.age * 1000,
  });
  let closed = false;

  function queueOf({ name, concurrency }: JobKind<unknown, unknown>): LocalQueue {
    const queue = queues.get(name) ?? new LocalQueue(name, concurrency);
    queues.set(name, queue);
    return queue;
  }

  const lastTickPath = (kindName: string, id: string): string =>
    join(stateDir, `${kindName}.${encodeURIComponent(id)}.last-tick`);

  return {
    async run(kind, request, signal) {
      return resultOf(
        kind,
        await queueOf(kind).submit(requestedJob(kind, request), { waitsForWorker: false, signal }),
      );
    },
    async share(kind, request, key, signal) {
      signal?.throwIfAborted();
      const name = `${kind.name} ${key}`;
      let job = shared.get(name);
      if (!job) {
        job = queueOf(kind).submit(requestedJob(kind, request), { waitsForWorker: false });
        shared.set(name, job);
        void job.then((outcome) => isWorthKeeping(kind, outcome) || shared.delete(name));
      }
      return resultOf(kind, await (signal ? unlessAborted(job, signal) : job));
    },
    enqueue(kind, request, key) {
      const name = `${kind.name} ${key}`;
      if (enqueued.has(name)) return;
      enqueued.add(name);
      void queueOf(kind)
        .submit(requestedJob(kind, request), { waitsForWorker: true })
        .then(() => enqueued.delete(name));
    },
    async work(kind, handle) {
      return queueOf(kind).addWorker(performer(kind, handle, log));
    },
    async schedule(kind, schedule, request) {
      checkSchedule(schedule);
      const path = lastTickPath(kind.name, schedule.id);
      const replaced = tickersByPath.get(path);
      const ticker = new Ticker(schedule, path, log);
      tickersByPath.set(path, ticker);
      await replaced?.stop();
      const data = scheduledJob(kind, request);
      await ticker.start((signal) => queueOf(kind).submit(data, { waitsForWorker: true, signal }));
    },
    async unschedule(kind, id) {
      const path = lastTickPath(kind.name, id);
      const ticker = tickersByPath.get(path);
      tickersByPath.delete(path);
      await ticker?.stop();
      await rm(path, { force: true });
    },
    async check() {
      if (closed) throw new CoppiceError(ProblemCode.UNAVAILABLE, 'The jobs are closed.');
    },
    async close() {
      closed = true;
      await Promise.all([...tickersByPath.values()].map((ticker) => ticker.stop()));
      await Promise.all([...queues.values()].map((queue) => queue.close()));
    },
  };
}
