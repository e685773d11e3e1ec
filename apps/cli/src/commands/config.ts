import { appendFile, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { acquireLock } from '@coppice/embedded-postgres/lock';
import {
  configPath,
  createProfile,
  getConfigValue,
  loadProfile,
  requireProfile,
  setConfigValue,
  showConfig,
  unsetConfigValue,
} from '@coppice/profile';
import { isRunning, lockPath, readRecord } from '@coppice/profile/gateway-record';
import { findHome, type Home, isMovable, xdgHome } from '@coppice/profile/home';
import { copyHome } from '@coppice/profile/move-home';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { Autostart } from '../autostart/autostart';
import type { Cli, Report } from '../cli';
import { fields } from '../render/table';

export async function showConfigPath({ home, profile }: Cli): Promise<Report> {
  await requireProfile(home, profile);
  // The default profile has no folder until it needs one, and whoever asks for this path is about to write there.
  await createProfile(home, profile);
  const path = configPath(home, profile);
  return { json: { path }, lines: [path] };
}

export async function printConfig({ home, profile }: Cli): Promise<Report> {
  const config = showConfig((await loadProfile(home, profile)).config);
  return { json: { path: configPath(home, profile), config }, lines: settingLines(config) };
}

export async function getConfig({ home, profile }: Cli, [key = '']: string[]): Promise<Report> {
  const value = getConfigValue((await loadProfile(home, profile)).config, key);
  if (value === undefined) {
    throw new CoppiceError(
      ProblemCode.NOT_FOUND,
      `${key} has no value. \`coppice config show\` lists what has.`,
    );
  }
  return { json: { key, value }, lines: [valueText(value)] };
}

/** All else holds for new sessions at once. */
const READ_AT_START = /^gateway(\.|$)/;

export async function setConfig({ home, profile }: Cli, [key = '', value = '']: string[]): Promise<Report> {
  await setConfigValue(home, profile, key, value);
  const path = configPath(home, profile);
  const when = READ_AT_START.test(key) ? " It holds from the gateway's next start." : '';
  return { json: { path, key }, lines: [`Set ${key} in ${path}.${when}`] };
}

export async function unsetConfig({ home, profile }: Cli, [key = '']: string[]): Promise<Report> {
  const removed = await unsetConfigValue(home, profile, key);
  const path = configPath(home, profile);
  return {
    json: { path, key, removed },
    lines: [removed ? `Removed ${key} from ${path}.` : `${key} was not set in ${path}.`],
  };
}

export async function checkConfig({ home, profile }: Cli): Promise<Report> {
  const { dir } = await loadProfile(home, profile);
  return {
    json: { path: configPath(home, profile), ok: true },
    lines: [`The files in ${dir} have no mistakes.`],
  };
}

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

/** A value as `config set` would take it back. */
function valueText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** A line for each setting, under the key that `config get` and `config set` take. */
function settingLines(value: unknown, key = ''): string[] {
  if (value === undefined) return [];
  const isMap = typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isMap || Object.keys(value).length === 0) return [`${key}: ${valueText(value)}`];
  return Object.entries(value).flatMap(([name, inner]) => settingLines(inner, key ? `${key}.${name}` : name));
}
