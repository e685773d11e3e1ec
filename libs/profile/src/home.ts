import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { CoppiceError, ProblemCode } from '@coppice/protocol';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Where one installation keeps its files. */
export interface Home {
  /** Profiles' config, keys, roles and memory. */
  readonly configDir: string;
  /** The database, the secrets, the logs and the socket. */
  readonly dataDir: string;
}

export function findHome(env: Environment): Home {
  const root = resolve(env['COPPICE_HOME'] || join(env['HOME'] || homedir(), '.coppice'));
  return { configDir: root, dataDir: root };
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

/** The owner's token for the gateway. */
export function tokenPath(home: Home): string {
  return join(home.dataDir, 'token');
}
