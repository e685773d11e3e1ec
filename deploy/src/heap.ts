import { setFlagsFromString } from 'node:v8';
import { isMainThread } from 'node:worker_threads';

/**
 * From Node 24 on, V8 creeps up to over 100 MB for new objects, in each process. Most services keep what Node 22 has.
 * A runner takes it all from the start: with less, each stream's short-lived objects outlive a collection.
 */
export function youngHeapFlags(service: string): string[] {
  if (service !== 'turn-runner') return ['--max-semi-space-size=16'];
  return ['--min-semi-space-size=64', '--max-semi-space-size=64'];
}

/** V8 would let the heap grow to four times what is live. */
export function keepHeapSmall(): void {
  // In a thread, the process is that of the SDK's user.
  if (isMainThread) setFlagsFromString('--heap-growing-percent=30');
}
