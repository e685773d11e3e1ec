import type { Logger } from './logger';

/** Docker kills a container 10 s after it asks it to stop. */
const DEFAULT_DEADLINE_MS = 9000;

export interface ShutdownOptions {
  readonly log: Logger;
  readonly deadlineMs?: number;
}

/**
 * On SIGTERM or SIGINT, runs `stop` and exits: with 0, or with 1 if it fails or overruns the deadline. Further
 * signals change nothing, since Ctrl+C reaches a supervised process twice.
 */
export function onShutdown(
  stop: () => Promise<void>,
  { log, deadlineMs = DEFAULT_DEADLINE_MS }: ShutdownOptions,
): void {
  let stopping = false;
  const shutDown = async (signal: NodeJS.Signals): Promise<void> => {
    if (stopping) return;
    stopping = true;
    log.info({ signal }, 'Stopping');
    setTimeout(() => {
      log.error({ deadlineMs }, 'Did not stop in time');
      process.exit(1);
    }, deadlineMs);
    try {
      await stop();
    } catch (err) {
      log.error({ err }, 'Could not stop cleanly');
      process.exit(1);
    }
    process.exit(0);
  };
  for (const signal of ['SIGTERM', 'SIGINT'] as const) process.on(signal, () => void shutDown(signal));
}
