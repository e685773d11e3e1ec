import type { Logger } from '@coppice/runtime';
import { checkSchedule } from '../cron';
import {
  isWorthKeeping,
  type JobOutcome,
  performer,
  requestedJob,
  resultOf,
  scheduledJob,
} from '../job-data';
import type { Jobs, JobWorker } from '../jobs';
import { BullMqQueue } from './bullmq-queue';
import { startWorker } from './bullmq-worker';
import { RedisLink } from './redis-link';
import { SettingsKeeper } from './settings-keeper';

export interface BullMqOptions {
  /** `redis://:PASSWORD@HOST:PORT` */
  readonly url: string;
  readonly log: Logger;
}

/**
 * Rejects if the address is malformed or the password is refused. A server that isn't up yet is an outage like
 * any other: `check` says so, and workers and schedules begin when it comes.
 */
export async function connectBullMq({ url, log }: BullMqOptions): Promise<Jobs> {
  const link = new RedisLink(url, log);
  await link.open();
  const settings = new SettingsKeeper(link, log);
  const queues = new Map<string, BullMqQueue>();
  const workers: JobWorker[] = [];

  function queueOf({ name }: { name: string }): BullMqQueue {
    const queue = queues.get(name) ?? new BullMqQueue(name, link);
    queues.set(name, queue);
    return queue;
  }

  return {
    async run(kind, request, signal) {
      return resultOf(kind, await queueOf(kind).run(requestedJob(kind, request), signal));
    },
    async share(kind, request, key, signal) {
      const isKept = (outcome: JobOutcome): boolean => isWorthKeeping(kind, outcome);
      return resultOf(kind, await queueOf(kind).share(requestedJob(kind, request), key, isKept, signal));
    },
    enqueue(kind, request, key) {
      queueOf(kind)
        .enqueue(requestedJob(kind, request), key)
        .catch((error: unknown) => log.debug({ err: error, job: kind.name }, 'A job was not enqueued'));
    },
    async work(kind, handle) {
      await settings.keep(`${kind.name} concurrency`, () => queueOf(kind).setConcurrency(kind.concurrency));
      const worker = await startWorker(kind, performer(kind, handle, log), link, log);
      workers.push(worker);
      return worker;
    },
    async schedule(kind, schedule, request) {
      checkSchedule(schedule);
      const data = scheduledJob(kind, request);
      await settings.keep(`${kind.name} schedule ${schedule.id}`, () =>
        queueOf(kind).schedule(schedule, data),
      );
    },
    unschedule: (kind, id) =>
      settings.remove(`${kind.name} schedule ${id}`, () => queueOf(kind).unschedule(id)),
    async check() {
      await link.attempt(() => link.redis.ping());
    },
    async close() {
      settings.stop();
      await Promise.all(workers.map((worker) => worker.close()));
      await Promise.all([...queues.values()].map((queue) => queue.close()));
      link.close();
    },
  };
}
