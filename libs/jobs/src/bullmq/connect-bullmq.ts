import type { Logger } from '@coppice/runtime';
import type { Jobs } from '../jobs';

export interface BullMqOptions {
  /** `redis://:PASSWORD@HOST:PORT` */
  readonly url: string;
  readonly log: Logger;
}

/**
 * Rejects if the address is malformed or the password is refused. A server that isn't up yet is an outage like
 * any other: `check` says so, and workers and schedules begin when it comes.
 */
export async function connectBullMq(options: BullMqOptions): Promise<Jobs> {
  // Imported here, so that the embedded process never loads BullMQ or ioredis.
  const { openBullMqJobs } = await import('./bullmq-jobs');
  return openBullMqJobs(options);
}
