import { existsSync, lstatSync } from 'node:fs';
import { mkdir, readdir, realpath, rename, rm } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import writeFileAtomic from 'write-file-atomic';
import { flush } from '../files/flush';
import { lockPath, recordPath } from '../gateway-record';
import { foldersPath, type Home, keybindingsPath } from '../home';
import { copyTree } from './copy-tree';

/** Where copies wait until all are made. One that a crash left holds nothing that the old home lacks. */
const STAGING = '.moving';

type Move = [staged: string, place: string];

/**
 * Copies a home that is one folder into the folders of `to`, whole or not at all. Writing `folders.json` is the
 * commit: `findHome` gives the old home until then. The caller holds the old home's lock, and deletes it after.
 */
export async function copyHome(from: Home, to: Home): Promise<void> {
  const folders = [to.dataDir, to.stateDir, to.configDir];
  const placed: string[] = [];
  const clearStaging = (): Promise<void> => removeAll(folders.map((folder) => join(folder, STAGING)));
  try {
    if (existsSync(foldersPath(from.dataDir)))
      throw new Error('Its folders.json already names other folders');
    const source = await realpath(from.dataDir);
    for (const folder of folders) await makeFolderOutside(source, folder);
    const names = await namesToMove(from);
    const placeOf = (name: string): string => join(folderFor(name, to), name);
    const stagingOf = (name: string): string => join(folderFor(name, to), STAGING, name);
    const relocate = (path: string): string => {
      const root = [source, from.dataDir].find((folder) => isWithin(folder, path));
      return root ? placeOf(relative(root, path)) : path;
    };
    const taken = names.map(placeOf).find((path) => lstatSync(path, { throwIfNoEntry: false }));
    if (taken) throw new Error(`${taken} is in the way. Move it elsewhere first`);

    await clearStaging();
    for (const name of names) {
      await mkdir(dirname(stagingOf(name)), { recursive: true, mode: 0o700 });
      await copyTree(join(source, name), stagingOf(name), relocate);
    }
    const moves = names.map((name): Move => [stagingOf(name), placeOf(name)]);
    if (names.includes('profiles')) moves.push(...(await partRollouts(stagingOf('profiles'), to)));
    for (const [staged, place] of moves) {
      await rename(staged, place);
      placed.push(place);
    }
    await clearStaging();
    for (const folder of folders) await flush(folder);
    const { configDir, stateDir } = to;
    await writeFileAtomic(
      foldersPath(to.dataDir),
      `${JSON.stringify({ configDir, stateDir }, undefined, 2)}\n`,
    );
  } catch (cause) {
    // The first failure is the one to tell, and what stays behind is only a copy.
    await Promise.allSettled([removeAll(placed), clearStaging()]);
    const message = `Nothing was moved, and the home is still ${from.dataDir}. ${describeError(cause)}.`;
    throw new CoppiceError(ProblemCode.CONFLICT, message, { cause });
  }
  await flush(to.dataDir);
}

/** The profiles come last: editing them takes no lock, so their copy should be the freshest. */
async function namesToMove(home: Home): Promise<string[]> {
  const ofProcesses = [lockPath(home), recordPath(home)].map((path) => basename(path));
  const names = (await readdir(home.dataDir)).filter((name) => !ofProcesses.includes(name));
  return names.sort((a, b) => Number(a === 'profiles') - Number(b === 'profiles'));
}

/** A profile's rollouts are data, though all else in its folder is configuration. */
async function partRollouts(stagedProfiles: string, { configDir, dataDir }: Home): Promise<Move[]> {
  // Behind a link are the originals, which stay where they are.
  if (configDir === dataDir || !lstatSync(stagedProfiles).isDirectory()) return [];
  const staged = join(dataDir, STAGING, 'profiles');
  for (const profile of await readdir(stagedProfiles, { withFileTypes: true })) {
    const rollouts = join(stagedProfiles, profile.name, 'sessions');
    if (!profile.isDirectory() || !existsSync(rollouts)) continue;
    await mkdir(join(staged, profile.name), { recursive: true, mode: 0o700 });
    await copyTree(rollouts, join(staged, profile.name, 'sessions'), (path) => path);
    await removeAll([rollouts]);
  }
  return existsSync(staged) ? [[staged, join(dataDir, 'profiles')]] : [];
}

function folderFor(pathInHome: string, home: Home): string {
  const [top] = pathInHome.split(sep);
  if (top === 'profiles' || top === basename(keybindingsPath(home))) return home.configDir;
  return top === 'logs' ? home.stateDir : home.dataDir;
}

async function makeFolderOutside(source: string, folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  if (isWithin(source, await realpath(folder)))
    throw new Error(`${folder} is inside that home, or a link into it`);
}

function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder + sep);
}

async function removeAll(paths: readonly string[]): Promise<void> {
  for (const path of paths) await rm(path, { recursive: true, force: true });
}
