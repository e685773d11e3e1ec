import { setTimeout as sleep } from 'node:timers/promises';

const PATIENCE_MS = 45_000;

/** For a state that no stream announces. */
export async function eventually<Found>(find: () => Promise<Found | undefined | false>): Promise<Found> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  for (;;) {
    const found = await find();
    if (found) return found;
    await sleep(100, undefined, { signal });
  }
}
