// Counts the processor time of a script's thread, so that a busy machine doesn't use up a script's limit. Node 20
// can't tell a thread's time, so it is read from Linux.
import { readFileSync } from 'node:fs';

/** The unit of times in /proc, whatever the kernel's own tick. */
const TICK_MS = 10;

export class ComputingLimit {
  readonly #threadId: number;
  readonly #onPassed: () => void;
  #leftMs: number;
  #usedMs: (() => number) | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** `threadId` is 0 where it isn't known. */
  constructor(threadId: number, limitMs: number, onPassed: () => void) {
    this.#threadId = threadId;
    this.#leftMs = limitMs;
    this.#onPassed = onPassed;
  }

  resume(): void {
    if (this.#leftMs <= 0) return this.#onPassed();
    this.#usedMs = this.#threadId ? countThread(this.#threadId) : countProcess();
    const check = (): void => {
      this.pause();
      this.resume();
    };
    // One thread can't use up what is left any sooner.
    this.#timer = setTimeout(check, Math.max(this.#leftMs, TICK_MS));
  }

  pause(): void {
    clearTimeout(this.#timer);
    this.#leftMs -= this.#usedMs?.() ?? 0;
    this.#usedMs = undefined;
  }
}

/** The function that it returns tells the milliseconds used since. */
function countThread(threadId: number): () => number {
  const [startMs, usedByProcessMs] = [threadMs(threadId), countProcess()];
  return () => {
    const nowMs = threadMs(threadId);
    return startMs === undefined || nowMs === undefined ? usedByProcessMs() : nowMs - startMs;
  };
}

/** A thread has used no more than its process has, and no more than the time that has passed. */
function countProcess(): () => number {
  const [startedAtMs, start] = [performance.now(), process.cpuUsage()];
  return () => {
    const { user, system } = process.cpuUsage(start);
    return Math.min((user + system) / 1000, performance.now() - startedAtMs);
  };
}

/** Undefined if the thread has ended, or the process can open no more files. */
function threadMs(threadId: number): number | undefined {
  try {
    const stat = readFileSync(`/proc/self/task/${threadId}/stat`, 'utf8');
    // The thread's name, in brackets, may have spaces.
    const [userTicks, systemTicks] = stat
      .slice(stat.lastIndexOf(')') + 2)
      .split(' ')
      .slice(11, 13);
    return (Number(userTicks) + Number(systemTicks)) * TICK_MS;
  } catch {
    return undefined;
  }
}
