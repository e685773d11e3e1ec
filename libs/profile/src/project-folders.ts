import { lstatSync } from 'node:fs';
import { lstat, readFile, realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { classifyPath } from '@coppice/tools/classify';
import { statIfAny } from './files/if-missing';

/**
 * A project's instructions go to the model unasked, so a cloned link to ~/.ssh/id_ed25519 would send that too.
 * One to Markdown elsewhere, such as in a folder of dotfiles, is what people do on purpose.
 */
export async function isStrayLink(path: string, projectRoot: string): Promise<boolean> {
  const [target, root] = await Promise.all([realpath(path), realpath(projectRoot)]);
  const isSecret = classifyPath(target, { userHomes: [homedir()], ownPaths: [] }) === 'secret';
  return (isSecret || relative(root, target).startsWith('../')) && !/\.md$/i.test(target);
}

export const STRAY_LINK =
  "is a link to a file of secrets, or to one outside the project that isn't Markdown, so it is left out.";

/** From the repository's root down to `cwd`. Outside a repository, only `cwd`. */
export async function projectFolders(cwd: string): Promise<string[]> {
  const folders: string[] = [];
  for (let folder = cwd; ; folder = dirname(folder)) {
    folders.unshift(folder);
    if (statIfAny(join(folder, '.git'), lstatSync)) return folders;
    if (folder === dirname(folder)) return [cwd];
  }
}

/** The top of the repository's main checkout, from any of its subfolders and worktrees. Outside a repository, `cwd`. */
export async function findProjectRoot(cwd: string): Promise<string> {
  const [top = cwd] = await projectFolders(await realpath(cwd).catch(() => cwd));
  const pathIn = async (folder: string, name: string): Promise<string> => {
    if (!(await lstat(join(folder, name))).isFile()) throw new Error('It names no folder.');
    return resolve(folder, (await readFile(join(folder, name), 'utf8')).replace(/^gitdir: /, '').trim());
  };
  if (!statIfAny(join(top, '.git'), lstatSync)?.isFile()) return top;
  try {
    const commonDir = await realpath(await pathIn(await pathIn(top, '.git'), 'commondir'));
    return basename(commonDir) === '.git' ? dirname(commonDir) : commonDir;
  } catch {
    // Only a linked worktree has both files.
    return top;
  }
}
