import { appendFile, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { acquireLock } from '@coppice/embedded-postgres/lock';
import { isRunning, lockPath, readRecord } from '@coppice/profile/gateway-record';
import { findHome, type Home, isMovable, xdgHome } from '@coppice/profile/home';
import { copyHome } from '@coppice/profile/move-home';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { Autostart } from '../autostart/autostart';
import type { Cli, Report } from '../cli';
import { fields } from '../render/table';

/** Many people keep ~/.config in a repository of dotfiles. */
const IGNORED_BY_GIT = '\n# Saved keys and sign-ins\nprofiles/*/keys.*\nprofiles/*/logins.*\n';

export async function initXdg({ home, env }: Cli): Promise<Report> {
  if (env['COPPICE_HOME']) {
    const message =
      'COPPICE_HOME is set, and wins over the XDG folders. Unset it to move ~/.coppice into them.';
    throw new CoppiceError(ProblemCode.CONFLICT, message);
  }
  if (!isMovable(home, env)) return report(home, false, ['Coppice uses the XDG folders already.']);
  if (new Autostart({ home, env }).isInstalled) {
    const message = `Nothing was moved, since the gateway starts at login from ${home.dataDir}. Run \`coppice gateway uninstall\` first, and \`coppice gateway install\` afterwards.`;
    throw new CoppiceError(ProblemCode.CONFLICT, message);
  }

  await mkdir(home.dataDir, { recursive: true, mode: 0o700 });
  const lock = await acquireLock(lockPath(home));
  try {
    // The servers of a killed stack can outlive its lock.
    if (!lock || readRecord(home)?.services.some(isRunning)) {
      const message = `Nothing was moved, since ${home.dataDir} is in use. Run \`coppice gateway stop\` first.`;
      throw new CoppiceError(ProblemCode.CONFLICT, message);
    }
    await copyHome(home, xdgHome(env));
    await appendFile(join(xdgHome(env).configDir, '.gitignore'), IGNORED_BY_GIT);
    const leftOver = await rm(home.dataDir, { recursive: true }).then(
      () => [],
      (error: unknown) => [
        `${home.dataDir} is no longer used, but couldn't be deleted: ${describeError(error)}`,
      ],
    );
    return report(findHome(env), true, ['Coppice uses the XDG folders from now on.', ...leftOver]);
  } finally {
    lock?.release();
  }
}

function report(home: Home, changed: boolean, notes: string[]): Report {
  const lines = fields({ Config: home.configDir, Data: home.dataDir, State: home.stateDir });
  return { json: { ...home, changed }, lines, notes };
}
