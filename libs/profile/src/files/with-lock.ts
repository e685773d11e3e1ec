import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { lock } from 'proper-lockfile';

// The retries outlast `stale`, so the lock of a process that died is always taken over.
const LOCKING = {
  realpath: false,
  stale: 10_000,
  retries: { retries: 300, minTimeout: 5, maxTimeout: 60, randomize: true },
};

/** Works on a file, which needn't exist yet, while other processes wait for it. */
export async function withLock<Result>(path: string, work: () => Promise<Result>): Promise<Result> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const unlock = await lock(path, LOCKING);
  try {
    return await work();
  } finally {
    await unlock();
  }
}
