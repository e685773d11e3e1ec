// A linked worktree's `.git` is a file, and its repository is elsewhere.
import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { readWholeFile } from '../files/regular-file';
import type { Listed } from './folder-index';

const MAX_POINTER_BYTES = 8192;

/** Where git keeps the repository that the directory is in, if a `.git` file says so. After symlinks. */
export async function linkedGitFolders(cwd: string): Promise<string[]> {
  for (let folder = cwd; ; folder = dirname(folder)) {
    if (existsSync(join(folder, '.git'))) return foldersNamedIn(join(folder, '.git'));
    if (folder === '/') return [];
  }
}

/** The same for the worktrees and submodules among these entries. */
export async function nestedGitFolders(entries: readonly Listed[]): Promise<string[]> {
  const pointers = entries.filter(({ path, kind }) => kind === 'file' && basename(path) === '.git');
  return (await Promise.all(pointers.map(({ path }) => foldersNamedIn(path)))).flat();
}

async function foldersNamedIn(dotGit: string): Promise<string[]> {
  const own = await follow(dotGit, 'gitdir: ');
  if (own === undefined) return [];
  const common = (await follow(join(own, 'commondir'), '')) ?? own;
  const isRepository = existsSync(join(own, 'HEAD')) && existsSync(join(common, 'objects'));
  return isRepository ? [common, own] : [];
}

async function follow(pointer: string, prefix: string): Promise<string | undefined> {
  const file = await readWholeFile(pointer, MAX_POINTER_BYTES).catch(() => undefined);
  const line = file?.content.toString().trimEnd();
  if (!line?.startsWith(prefix)) return undefined;
  return realpath(resolve(dirname(pointer), line.slice(prefix.length))).catch(() => undefined);
}
