import { setTimeout as sleep } from 'node:timers/promises';
import { identify, type ProcessIdentity } from '@coppice/profile/gateway-record';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import type { Lifetime } from '../lifetime';

/** One life of a supervised process. */
export interface Child {
  readonly pid: number | undefined;
  /** Rejects, with the reason, if the process ends first. */
  readonly ready: Promise<void>;
  /** Resolves with how it ended. */
  readonly ended: Promise<string>;
  stop(): Promise<void>;
}

export interface ChildState extends ProcessIdentity {
  readonly ready: boolean;
}

export interface SuperviseOptions {
  readonly name: string;
  readonly launch: () => Promise<Child> | Child;
  readonly onChange: (state: ChildState) => void;
  readonly lifetime: Lifetime;
}

const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 5000;
/** A process that worked this long before it died isn't in a crash loop. */
const STEADY_MS = 3000;

/**
 * Keeps one process running for the rest of the lifetime, and resolves when it is first ready. Rejects if that
 * first start fails: such a fault is in the set-up, and a restart wouldn't mend it.
 */
export async function supervise({ name, launch, onChange, lifetime }: SuperviseOptions): Promise<void> {
  const { log, signal } = lifetime;
  let current: Promise<Child> | undefined;

  async function startChild(): Promise<Child> {
    const child = await (current = Promise.resolve().then(launch));
    const identity = identify(child.pid ?? 0);
    if (identity) onChange({ ...identity, ready: false });
    await child.ready;
    if (identity) onChange({ ...identity, ready: true });
    return child;
  }

  async function keepRunning(first: Child): Promise<void> {
    let starting = Promise.resolve(first);
    for (let delayMs = FIRST_DELAY_MS; ; delayMs = Math.min(2 * delayMs, MAX_DELAY_MS)) {
      const ending = await starting.then(async (child) => {
        const readyAtMs = performance.now();
        const ended = await child.ended;
        if (performance.now() - readyAtMs > STEADY_MS) delayMs = FIRST_DELAY_MS;
        return ended;
      }, describeError);
      if (signal.aborted) return;
      log.warn({ ending, delayMs }, `${name} has ended, and will be started again`);
      await sleep(delayMs);
      if (signal.aborted) return;
      starting = startChild();
    }
  }

  signal.throwIfAborted();
  lifetime.onStop(name, async () => {
    // A launch that failed left nothing to stop.
    const child = await current?.catch(() => undefined);
    await child?.stop();
  });
  try {
    void keepRunning(await startChild());
  } catch (cause) {
    throw new CoppiceError(ProblemCode.UNAVAILABLE, `${name} can't start: ${describeError(cause)}`, {
      cause,
    });
  }
}
