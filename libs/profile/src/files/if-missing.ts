import { type Stats, statSync, type StatSyncFn } from 'node:fs';

/** For `catch`: gives this value where the file isn't there. */
export function ifMissing<Value>(value: Value): (error: NodeJS.ErrnoException) => Value {
  return (error) => {
    if (error.code === 'ENOENT') return value;
    throw error;
  };
}

/** Undefined for what isn't there or can't be reached. Mostly it isn't, and the thread pool's error for that costs ten times this call. */
export function statIfAny(path: string, stat: StatSyncFn = statSync): Stats | undefined {
  try {
    return stat(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
