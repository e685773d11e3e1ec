import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { coppiceScript } from '@coppice/profile/gateway-record';
import type { ServerName } from './catalog';
import { runAs } from './run-as';

/** Where private copies may be, best first: beside this installation, or else in a cache that its user can write. */
export function defaultCacheDirs(): string[] {
  return [
    join(coppiceScript(), '../../.cache/servers'),
    // Root's home is closed to `nobody`, who has to run Postgres.
    process.getuid?.() === 0 ? '/var/cache/coppice-servers' : join(homedir(), '.cache/coppice/servers'),
  ];
}

export function canInstallIn(dir: string, name: ServerName): boolean {
  try {
    mkdirSync(dir, { recursive: true });
    accessSync(dir, constants.W_OK);
  } catch {
    return false;
  }
  return !runAs(name) || isOpenToAll(dir);
}

function isOpenToAll(dir: string): boolean {
  if ((statSync(dir).mode & constants.S_IXOTH) === 0) return false;
  return dir === dirname(dir) || isOpenToAll(dirname(dir));
}
