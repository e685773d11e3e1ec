import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** The longest path of a Unix socket on macOS; Linux takes four bytes more. */
export const MAX_SOCKET_PATH_BYTES = 103;

const MAX_SOCKET_NAME_BYTES = 24;
// Not TMPDIR, which can be as long as the home.
const SHORT_DIR_PREFIX = '/tmp/coppice-sockets-';

/** An empty private folder for sockets: below a folder of the home, unless their paths would be too long there. */
export function makeSocketDir(parent: string): string {
  const dir = join(parent, 'run');
  if (Buffer.byteLength(dir) + 1 + MAX_SOCKET_NAME_BYTES > MAX_SOCKET_PATH_BYTES) {
    return mkdtempSync(SHORT_DIR_PREFIX);
  }
  rmSync(dir, { recursive: true, force: true });
  mkdirSync(dir, { mode: 0o700 });
  return dir;
}

/** The path comes from a file, so nothing is removed that `makeSocketDir` can't have made. */
export function removeShortSocketDir(socket: string): void {
  const dir = dirname(socket);
  const suffix = dir.slice(SHORT_DIR_PREFIX.length);
  if (dir.startsWith(SHORT_DIR_PREFIX) && /^\w{6}$/.test(suffix))
    rmSync(dir, { recursive: true, force: true });
}
