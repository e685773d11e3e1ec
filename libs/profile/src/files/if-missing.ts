import { type Stats, statSync, type StatSyncFn } from 'node:fs';

/** For `catch`: gives this value where the file isn't there. */
export function ifMissing<Value>(value: Value): (error: NodeJS.ErrnoException) => Value {
  return (error) => {
    if (error.code === 'ENOENT') return value;
    throw error;
  };
}

/**
 * Undefined if the path is missing or can't be reached. It is synchronous because most paths that it gets are missing,
 * and an asynchronous stat that fails costs ten times as much.
 */
export function statIfAny(path: string, stat: StatSyncFn = statSync): Stats | undefined {
  try {
    return stat(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
