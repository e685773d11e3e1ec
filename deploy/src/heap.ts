import { availableParallelism } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { isMainThread } from 'node:worker_threads';

interface HeapSize {
  /** For new objects. With less, those of a turn outlive a collection. */
  readonly youngMb: number;
  /** How far the old objects may grow past what is live, before they are collected. */
  readonly growthPercent: number;
}

/** Every turn passes through these, so they take memory to save time. A full collection holds up every stream of a runner. */
const BUSY_SERVICES: Readonly<Record<string, HeapSize>> = {
  gateway: { youngMb: 32, growthPercent: 100 },
  'session-store': { youngMb: 32, growthPercent: 100 },
  'turn-runner': { youngMb: 64, growthPercent: 300 },
};

/** The flags that count only on the command line of a service. */
export function heapFlags(service: string): string[] {
  const size = BUSY_SERVICES[service];
  // From Node 24 on, V8 would creep up to over 100 MB for new objects.
  if (!size) return ['--max-semi-space-size=16'];
  return [
    `--min-semi-space-size=${size.youngMb}`,
    `--max-semi-space-size=${size.youngMb}`,
    // After a few idle seconds V8 would drop compiled code, which the next burst of turns has to make again.
    '--no-memory-reducer',
    '--no-flush-bytecode',
    // On a small machine, Node's four threads for collecting garbage would leave the service itself no core.
    `--v8-pool-size=${Math.min(4, Math.max(1, availableParallelism() - 1))}`,
  ];
}

/** Whether whoever started this process has sized its heap: the stack's supervisor, or a user with sizes of their own. */
export function hasHeapFlags(): boolean {
  return /--max[-_]semi[-_]space[-_]size/.test([...process.execArgv, process.env['NODE_OPTIONS']].join(' '));
}

/** V8 would let any heap grow to four times what is live. `args` are those of `coppice serve`. */
export function limitHeapGrowth(args: readonly string[]): void {
  const [, size] = Object.entries(BUSY_SERVICES).find(([name]) => args.includes(name)) ?? [];
  // In a thread, the process is that of the SDK's user.
  if (isMainThread) setFlagsFromString(`--heap-growing-percent=${size?.growthPercent ?? 30}`);
}
