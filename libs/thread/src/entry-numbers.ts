import type { EntryBody } from '@coppice/protocol';

/** Far above any real count, and so far below 2 ** 53 that sums of counts can still be stored and read back. */
export const MAX_ENTRY_NUMBER = 2 ** 32 - 1;

/** Whether each count, size and cost in a body from outside is from 0 to `MAX_ENTRY_NUMBER`. */
export function hasSoundNumbers(body: EntryBody): boolean {
  return isSound(body);
}

function isSound(value: unknown): boolean {
  if (typeof value === 'number') return value >= 0 && value <= MAX_ENTRY_NUMBER;
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return true;
  return Object.values(value).every(isSound);
}
