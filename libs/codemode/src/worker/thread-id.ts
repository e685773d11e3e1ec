// A script's thread tells the runner its id in Linux, through memory that the two share.
import { readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

const KEY = 'coppice.scriptThreadId';

/** The next thread that starts writes its id there. It stays 0 on a system without /proc. */
export function askNextThreadForId(): Int32Array {
  const cell = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  setEnvironmentData(KEY, cell);
  return cell;
}

export function tellThreadId(): void {
  let id: number;
  try {
    id = Number(basename(readlinkSync('/proc/thread-self')));
  } catch {
    return;
  }
  Atomics.store(getEnvironmentData(KEY) as Int32Array, 0, id);
}
