import { describeError } from '@coppice/protocol';
import { type Logger, unlessAborted } from '@coppice/runtime';
import { Worker } from 'bullmq';
import { type JobData, type JobOutcome, KEEP_FINISHED, type Perform } from '../job-data';
import type { JobKind, JobWorker } from '../jobs';
import { KEY_PREFIX, type RedisLink } from './redis-link';

const PRESENCE_INTERVAL_MS = 1000;
const PRESENCE_TTL_MS = 6000;
const CLOSE_GRACE_MS = 2000;

/** Exists while some worker of the kind is alive. Redis's list of clients would count a frozen one too. */
export const presenceKey = (kindName: string): string => `${KEY_PREFIX}:${kindName}:worker-present`;

export async function startWorker(
  kind: JobKind<unknown, unknown>,
  perform: Perform,
  link: RedisLink,
  log: Logger,
): Promise<JobWorker> {
  const closing = new AbortController();
  const running = new Set<Promise<JobOutcome>>();
  const connection = link.patientConnection();
  const worker = new Worker<JobData, JobOutcome>(
    kind.name,
    ({ data }) => {
      const outcome = perform(data, closing.signal);
      running.add(outcome);
      return outcome.finally(() => running.delete(outcome));
    },
    {
      connection,
      prefix: KEY_PREFIX,
      concurrency: kind.concurrency,
      removeOnComplete: KEEP_FINISHED,
      removeOnFail: KEEP_FINISHED,
      // The job of a dead worker goes to another within about 15 s, three times at most.
      lockDuration: 10_000,
      lockRenewTime: 2500,
      stalledInterval: 2500,
      maxStalledCount: 3,
      runRetryDelay: 500,
    },
  );
  worker.on('error', (error) =>
    log.debug({ job: kind.name, trouble: describeError(error) }, 'A worker met an error'),
  );
  worker.on('failed', (_job, err) => log.warn({ err, job: kind.name }, 'A job was given up'));

  // The link tells of an outage, and the next announcement follows in a moment.
  const announce = (): Promise<unknown> =>
    link.redis.set(presenceKey(kind.name), '', 'PX', PRESENCE_TTL_MS).catch(() => {});
  const announcing = setInterval(() => void announce(), PRESENCE_INTERVAL_MS);
  await announce();

  async function close(): Promise<void> {
    clearInterval(announcing);
    const paused = worker.pause();
    closing.abort();
    await Promise.all(running);
    // Storing the last outcomes would wait out a whole outage.
    const graceMs = link.redis.status === 'ready' ? CLOSE_GRACE_MS : 0;
    const settled = Promise.all([paused, link.redis.del(presenceKey(kind.name))]);
    await unlessAborted(settled, AbortSignal.timeout(graceMs)).catch(() => {});
    await worker.close(true);
    connection.disconnect();
  }
  let closed: Promise<void> | undefined;
  return { close: () => (closed ??= close()) };
}
