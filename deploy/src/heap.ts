import { setFlagsFromString } from 'node:v8';
import { isMainThread } from 'node:worker_threads';

/** Every turn passes through these. */
const BUSY_SERVICES = ['gateway', 'session-store', 'turn-runner'];

/**
 * From Node 24 on, V8 creeps up to over 100 MB for new objects, in each process. Most services keep what Node 22 has.
 * A runner takes it all from the start: with less, each stream's short-lived objects outlive a collection.
 */
export function youngHeapFlags(service: string): string[] {
  if (service === 'session-store' || service === 'gateway')
    return ['--min-semi-space-size=32', '--max-semi-space-size=32'];
  if (service !== 'turn-runner') return ['--max-semi-space-size=16'];
  return ['--min-semi-space-size=64', '--max-semi-space-size=64'];
}

/** V8 would let the heap grow to four times what is live. `args` are those of `coppice serve`. */
export function keepHeapSmall(args: readonly string[]): void {
  // At 30%, a busy service spends a tenth of its time on marking the old objects again.
  const percent = BUSY_SERVICES.some((name) => args.includes(name)) ? 100 : 30;
  // In a thread, the process is that of the SDK's user.
  if (isMainThread) setFlagsFromString(`--heap-growing-percent=${percent}`);
}
