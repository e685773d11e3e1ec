import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export interface ScratchDir {
  readonly path: string;
  remove(): Promise<void>;
}

/**
 * A folder that goes when this process does, however that ends. Coppice exits when its home is deleted, so
 * even a test run that is killed leaves nothing running.
 */
export function makeScratchDir(): ScratchDir {
  const path = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-')));
  // The second try is for files that a process wrote while the first was under way.
  const script = 'read -r _; rm -rf "$1" || { sleep 2; rm -rf "$1"; }';
  const remover = spawn('/bin/sh', ['-c', script, 'sh', path], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const removed = once(remover, 'exit');
  remover.unref();
  (remover.stdin as Socket).unref();
  return {
    path,
    async remove() {
      remover.ref();
      remover.stdin.end();
      await removed;
    },
  };
}
