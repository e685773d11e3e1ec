import { existsSync, readFileSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Where one installation keeps its files. */
export interface Home {
  /** Profiles' config, keys, roles and memory. */
  readonly configDir: string;
  /** The database, the rollouts and the secrets, with the lock, the record and the socket of the process that serves them. */
  readonly dataDir: string;
  /** The logs. */
  readonly stateDir: string;
}

export function findHome(env: Environment): Home {
  if (env['COPPICE_HOME']) return homeAt(resolve(env['COPPICE_HOME']));
  const { dataDir } = xdgHome(env);
  return homeAt(existsSync(foldersPath(dataDir)) ? dataDir : dotFolder(env));
}

/** True for `~/.coppice` where nobody named it, which `config init-xdg` may move at any time. */
export function isMovable(home: Home, env: Environment): boolean {
  return !env['COPPICE_HOME'] && home.dataDir === dotFolder(env);
}

/** Where `config init-xdg` puts the home. */
export function xdgHome(env: Environment): Home {
  const folder = (variable: string, usual: string): string => {
    const base = env[variable] ?? '';
    // The XDG specification has a relative path ignored.
    return resolve(isAbsolute(base) ? base : join(userDir(env), usual), 'coppice');
  };
  return {
    configDir: folder('XDG_CONFIG_HOME', '.config'),
    dataDir: folder('XDG_DATA_HOME', '.local/share'),
    stateDir: folder('XDG_STATE_HOME', '.local/state'),
  };
}

/** A home in several folders names the others in this file, so one path is enough to hand it to a service. */
export function foldersPath(dataDir: string): string {
  return join(dataDir, 'folders.json');
}

function homeAt(dataDir: string): Home {
  const path = foldersPath(dataDir);
  if (!existsSync(path)) return { configDir: dataDir, dataDir, stateDir: dataDir };
  try {
    const { configDir = '', stateDir = '' } = JSON.parse(readFileSync(path, 'utf8').trim()) as Partial<Home>;
    if (![configDir, stateDir].every(isAbsolute)) throw new Error('one is missing or relative');
    return { configDir, dataDir, stateDir };
  } catch (cause) {
    const message = `${path} must be JSON with two absolute paths, configDir and stateDir: ${describeError(cause)}`;
    throw new CoppiceError(ProblemCode.BAD_CONFIG, message, { cause });
  }
}

export function userDir(env: Environment): string {
  return env['HOME'] || homedir();
}

function dotFolder(env: Environment): string {
  return resolve(userDir(env), '.coppice');
}

export function isProfileName(name: string): boolean {
  return /^[a-z0-9][a-z0-9_-]{0,63}$/.test(name);
}

export function checkProfileName(name: string): string {
  if (isProfileName(name)) return name;
  throw new CoppiceError(
    ProblemCode.INVALID_ARGUMENT,
    `${JSON.stringify(name.slice(0, 80))} can't name a profile: use up to 64 lowercase letters, digits, - and _.`,
  );
}

export function profileDir(home: Home, profile: string): string {
  return join(home.configDir, 'profiles', checkProfileName(profile));
}

export function rolloutsDir(home: Home, profile: string): string {
  return join(home.dataDir, 'profiles', checkProfileName(profile), 'sessions');
}

/** The owner's token for the gateway. */
export function tokenPath(home: Home): string {
  return join(home.dataDir, 'token');
}

/** The terminal UI's remapped keys. */
export function keybindingsPath(home: Home): string {
  return join(home.configDir, 'keybindings.json');
}

/** Whether the user has yet to hear this on the topic. It is then noted as said, if the home can be written to. */
export async function isFirstNotice({ stateDir }: Home, topic: string, text: string): Promise<boolean> {
  const folder = join(stateDir, 'notices');
  if ((await readFile(join(folder, topic), 'utf8').catch(() => undefined)) === text) return false;
  await mkdir(folder, { recursive: true, mode: 0o700 })
    .then(() => writeFile(join(folder, topic), text))
    .catch(() => undefined);
  return true;
}
