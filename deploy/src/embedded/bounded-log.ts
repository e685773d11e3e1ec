import { createReadStream, createWriteStream } from 'node:fs';
import { stat, truncate } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import type { Lifetime } from '../lifetime';

const MAX_LOG_BYTES = 5 * 1024 * 1024;
const CHECK_EVERY_MS = 10_000;

export function keepLogBounded(path: string, lifetime: Lifetime): void {
  const check = (): void => {
    rotateLog(path, MAX_LOG_BYTES).catch((error: NodeJS.ErrnoException) => {
      // In the foreground there is no such file.
      if (error.code !== 'ENOENT') lifetime.log.warn({ err: error }, "The log can't be rotated");
    });
  };
  check();
  setInterval(check, CHECK_EVERY_MS).unref();
}

/** Moves a long log's end to PATH.1. The file itself stays, since it is this process's stdout and stderr. */
export async function rotateLog(path: string, maxBytes: number): Promise<void> {
  const { size } = await stat(path);
  if (size <= maxBytes) return;
  try {
    await pipeline(
      createReadStream(path, { start: size - maxBytes }),
      createWriteStream(`${path}.1`, { mode: 0o600 }),
    );
  } finally {
    await truncate(path);
  }
}
