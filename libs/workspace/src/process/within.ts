const STEP_MS = 1000;
/** A step that ends this late was one in which the process was frozen, or the machine asleep. */
const FROZEN_MS = 2000;

/**
 * Waits for `work`, but no longer than `timeoutMs` of the time in which this process runs, and that isn't paused. Work that has ended by
 * then wins, even if its news is still waiting in a pipe.
 */
export async function within<Result>(
  timeoutMs: number,
  work: Promise<Result>,
  isPaused: () => boolean = () => false,
): Promise<Result | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<undefined>((resolve) => {
    function wait(leftMs: number): void {
      // Node reads its pipes after its timers, and before its immediates.
      if (leftMs <= 0) return void setImmediate(resolve, undefined);
      const stepMs = Math.min(leftMs, STEP_MS);
      const startedAt = performance.now();
      timer = setTimeout(() => {
        const tookMs = performance.now() - startedAt;
        wait(tookMs > stepMs + FROZEN_MS || isPaused() ? leftMs : leftMs - Math.max(tookMs, stepMs));
      }, stepMs);
    }
    wait(timeoutMs);
  });
  try {
    return await Promise.race([work, timeUp]);
  } finally {
    clearTimeout(timer);
  }
}
