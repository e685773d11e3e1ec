import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { lstat, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ifMissing } from '../files/if-missing';
import { configWithoutSecrets } from './config-without-secrets';

/** What the profile has at the path of a staged file. A link blocks it, since that may lead out of the folder. */
export async function compareWithProfile(
  staged: string,
  profileDir: string,
  path: string,
): Promise<'missing' | 'blocked' | 'same' | 'differs'> {
  const target = join(profileDir, path);
  let reached = profileDir;
  for (const part of path.split('/')) {
    reached = join(reached, part);
    const stats = await lstat(reached).catch(ifMissing(undefined));
    if (!stats) return 'missing';
    if (!(reached === target ? stats.isFile() : stats.isDirectory())) return 'blocked';
  }
  // Its headers alone don't make a config another one, so not even `overwrite` costs them then.
  const isSame =
    path === 'config.yml'
      ? configWithoutSecrets(await readFile(target))?.bytes.equals(await readFile(staged))
      : (await digestOf(target)) === (await digestOf(staged));
  return isSame ? 'same' : 'differs';
}

async function digestOf(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path)) hash.update(chunk as Buffer);
  return hash.digest('hex');
}
