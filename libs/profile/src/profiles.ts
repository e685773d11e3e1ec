import { mkdir, readdir, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { CoppiceError, DEFAULT_PROFILE, ProblemCode } from '@coppice/protocol';
import { ifMissing } from './files/if-missing';
import { type Home, isProfileName, profileDir } from './home';

async function profileExists(home: Home, name: string): Promise<boolean> {
  if (name === DEFAULT_PROFILE) return true;
  return stat(profileDir(home, name)).then((stats) => stats.isDirectory(), ifMissing(false));
}

/** A misspelt name must not start an empty profile. */
export async function requireProfile(home: Home, name: string): Promise<void> {
  if (await profileExists(home, name)) return;
  throw new CoppiceError(
    ProblemCode.NOT_FOUND,
    `There is no profile "${name}". Create it with \`coppice profile create ${name}\`; \`coppice profile list\` shows those there are.`,
  );
}

/** The default profile first, then the others by name. */
export async function listProfiles(home: Home): Promise<string[]> {
  const names = await readdir(dirname(profileDir(home, DEFAULT_PROFILE))).catch(ifMissing([]));
  const profiles = [DEFAULT_PROFILE];
  for (const name of names.toSorted()) {
    if (name !== DEFAULT_PROFILE && isProfileName(name) && (await profileExists(home, name)))
      profiles.push(name);
  }
  return profiles;
}

/** Returns the profile's folder. A profile that exists is left as it is. */
export async function createProfile(home: Home, name: string): Promise<string> {
  const dir = profileDir(home, name);
  await mkdir(dir, { recursive: true, mode: 0o700 });
  return dir;
}
