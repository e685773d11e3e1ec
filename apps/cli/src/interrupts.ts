import { SignalError } from './failure';

export interface Interrupts {
  /** Aborts when the whole command is to be given up. */
  readonly giveUp: AbortSignal;
  /** Diverts the first signal to the caller, which can then end in good order. A later one gives up. */
  readonly take: () => AbortSignal;
}

/** One Ctrl+C arrives twice when a parent such as npm passes on what the terminal sent to both. */
const ECHO_WINDOW_MS = 1_000;

export function catchInterrupts(): Interrupts {
  const giveUp = new AbortController();
  let taken: AbortController | undefined;
  let firstAtMs: number | undefined;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      firstAtMs ??= performance.now();
      const isFirst = performance.now() - firstAtMs < ECHO_WINDOW_MS;
      (taken && isFirst ? taken : giveUp).abort(new SignalError(name));
    });
  }
  return { giveUp: giveUp.signal, take: () => (taken ??= new AbortController()).signal };
}
