import { setFlagsFromString } from 'node:v8';
import { isMainThread } from 'node:worker_threads';

/**
 * What Node 20 and 22 have by default. Later ones grow to over 100 MB for new objects, in each process.
 * The embedded process gets half of it, since it serves one user.
 */
export const YOUNG_HEAP_FLAG = '--max-semi-space-size=16';

/** V8 would let the heap grow to four times what is live. This is for after the start, which it would slow. */
export function keepHeapSmall(): void {
  // In a thread, the process is that of the SDK's user.
  if (isMainThread) setFlagsFromString('--heap-growing-percent=30');
}
