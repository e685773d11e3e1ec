import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, openSync } from 'node:fs';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';

export interface Lock {
  release(): void;
}

const OPEN_FLAGS = constants.O_RDWR | constants.O_CREAT;
/** From macOS's fcntl.h. Node has no name for it, but passes it on. */
const O_EXLOCK = 0x20;
const FLOCK_EXIT_HELD = 1;

/**
 * Takes the kernel's exclusive lock (flock) on a file, or returns undefined if someone holds it, this process
 * included. The lock ends with the process, and children don't inherit it. The file stays: if it were deleted,
 * two processes could lock two files of one name.
 */
export async function acquireLock(path: string): Promise<Lock | undefined> {
  let fd = process.platform === 'darwin' ? openLocked(path) : await openThenLock(path);
  if (fd === undefined) return undefined;
  return {
    release() {
      if (fd !== undefined) closeSync(fd);
      fd = undefined;
    },
  };
}

function openLocked(path: string): number | undefined {
  try {
    return openSync(path, OPEN_FLAGS | O_EXLOCK | constants.O_NONBLOCK, 0o600);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return undefined;
    throw error;
  }
}

/** Node has no flock call. But the lock belongs to the open file, so one that flock(1) takes on ours outlasts it. */
async function openThenLock(path: string): Promise<number | undefined> {
  const fd = openSync(path, OPEN_FLAGS, 0o600);
  let locked = false;
  try {
    const flock = spawn('flock', ['-x', '-n', '3'], {
      stdio: ['ignore', 'ignore', 'ignore', fd],
      env: { PATH: ['/usr/bin', '/bin', process.env['PATH']].filter(Boolean).join(':') },
    });
    await once(flock, 'exit');
    if (flock.exitCode === FLOCK_EXIT_HELD) return undefined;
    if (flock.exitCode !== 0) throw new Error(`flock ended with ${flock.signalCode ?? flock.exitCode}`);
    locked = true;
    return fd;
  } catch (error) {
    const message = `${path} can't be locked: ${describeError(error)}. Coppice needs the flock program (from util-linux) and a disk that supports locks.`;
    throw new CoppiceError(ProblemCode.UNAVAILABLE, message, { cause: error, retryable: false });
  } finally {
    if (!locked) closeSync(fd);
  }
}
