import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { GatewayMode } from '@coppice/profile/gateway-record';
import type { Home } from '@coppice/profile/home';
import { CoppiceError, ProblemCode } from '@coppice/protocol';

export function modeDir(home: Home, mode: GatewayMode): string {
  return join(home.dataDir, mode);
}

export function databaseDir(home: Home, mode: GatewayMode): string {
  return join(modeDir(home, mode), 'postgres');
}

/** Each mode has its own database. A second, empty one would look as if every session had been lost. */
export function refuseOtherModesHome(home: Home, mode: GatewayMode): void {
  const otherMode = mode === 'embedded' ? 'stack' : 'embedded';
  if (existsSync(databaseDir(home, mode)) || !existsSync(databaseDir(home, otherMode))) return;
  throw new CoppiceError(
    ProblemCode.CONFLICT,
    mode === 'embedded'
      ? `The sessions in ${home.dataDir} belong to a stack, which isn't running. Start it with \`coppice serve stack\`, or set COPPICE_HOME to another folder to work embedded.`
      : `The sessions in ${home.dataDir} are in the embedded database, and a stack wouldn't see them. Give the stack a home of its own: \`export COPPICE_HOME=~/.coppice-stack\`, for the stack and for the commands that use it. \`coppice profile backup\` and \`restore\` take the sessions across.`,
  );
}
