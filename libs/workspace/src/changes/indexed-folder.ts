// Which folder a session's changes are looked for in, and whether it is small enough.
import { existsSync, statSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { type Environment, userDir } from '@coppice/profile';
import { isWithin } from '@coppice/tools';
import { Git } from '../git/git';
import { runRipgrep, startSearch } from '../search/ripgrep';

const GB = 2 ** 30;
const MAX_FILES = 300_000;
/** All are hashed, and those that the project's git doesn't have are copied too. */
const MAX_BYTES = { all: 8 * GB, untracked: GB };
/** A folder that is no repository seldom has a .gitignore that names these. */
const INSTALLED = ['node_modules/', '.venv/', '__pycache__/'];

interface Repository {
  /** The folder of its objects, which an index borrows. */
  readonly objects: string;
  /** Tells that folder from a later one in its place. */
  readonly objectsId: string;
  readonly objectFormat: string;
  readonly excludeFile: string;
}

export interface IndexedFolder {
  /** The top of the repository that the session's directory is in, or else that directory. */
  readonly root: string;
  readonly repository: Repository | undefined;
  /** Lines of a .gitignore, which hold besides the folder's own. */
  readonly excludes: readonly string[];
  /** What `core.excludesFile` named when the folder was found. */
  readonly userExcludeFile: string;
}

/** Its message is a clause, which says why changes aren't recorded. */
export class TooLargeError extends Error {}

/** `ownFolders` are Coppice's, and are left out if they lie inside. */
export async function findIndexedFolder(
  cwd: string,
  env: Environment,
  ownFolders: readonly string[],
): Promise<IndexedFolder> {
  const home = await realpath(userDir(env)).catch(() => userDir(env));
  if (isWithin(cwd, home)) throw new TooLargeError(`${cwd} is your home folder, or holds it`);
  const found = await findRepository(cwd, env).catch(() => undefined);
  // A repository of dotfiles at home has nothing to do with the projects below it.
  const { root, repository } =
    found && !isWithin(found.root, home) ? found : { root: cwd, repository: undefined };
  const own = ownFolders
    .filter((folder) => isWithin(root, folder))
    .map((folder) => `/${relative(root, folder).replace(/[\\*?[ ]/g, '\\$&')}`);
  const excludes = [...own, ...(repository ? [] : INSTALLED)];
  return { root, repository, excludes, userExcludeFile: await findUserExcludeFile(root, env) };
}

async function findUserExcludeFile(root: string, env: Environment): Promise<string> {
  const usual = join(env['XDG_CONFIG_HOME'] || join(userDir(env), '.config'), 'git/ignore');
  // The settings of a repository further up, such as one of dotfiles, don't count.
  const git = Git.in(root, env).with({ GIT_CEILING_DIRECTORIES: dirname(root) });
  return resolve(root, await git.text(['config', '--type=path', 'core.excludesFile']).catch(() => usual));
}

async function findRepository(
  cwd: string,
  env: Environment,
): Promise<Pick<IndexedFolder, 'root' | 'repository'> | undefined> {
  let root = cwd;
  while (!existsSync(join(root, '.git'))) {
    if (root === dirname(root)) return undefined;
    root = dirname(root);
  }
  const git = Git.in(root, env);
  const questions = ['--show-object-format', '--git-path', 'objects', '--git-path', 'info/exclude'];
  const [objectFormat = '', objects = '', excludeFile = ''] = (
    await git.text(['rev-parse', ...questions])
  ).split('\n');
  if (root !== cwd && (await git.ask(['check-ignore', '--', cwd])) !== undefined) return undefined;
  const paths = { objects: resolve(root, objects), excludeFile: resolve(root, excludeFile) };
  return { root, repository: { ...paths, objectsId: folderId(paths.objects), objectFormat } };
}

/** True also if a new repository has taken its place. */
export function hasLostRepository({ repository }: IndexedFolder): boolean {
  return repository !== undefined && folderId(repository.objects) !== repository.objectsId;
}

/** A file system may give a deleted folder's number to the next. */
function folderId(path: string): string {
  try {
    const { ino, birthtimeMs } = statSync(path);
    return `${ino} ${birthtimeMs}`;
  } catch {
    // It is gone, or .git has become a file or can't be read.
    return '';
  }
}

/** Git says nothing until it has listed every file. ripgrep can be stopped at the limit. */
export async function checkFileCount(
  { root, excludes }: IndexedFolder,
  signal: AbortSignal | undefined,
): Promise<void> {
  const globs = ['.git', ...excludes].map((pattern) => `--glob=!${pattern}`);
  const args = ['--files', '--null', '--hidden', '--no-require-git', '--no-ignore-dot', ...globs];
  const search = startSearch(signal ?? new AbortController().signal);
  let count = 0;
  for await (const chunk of runRipgrep({ args, cwd: root, onMessage: () => undefined }, search)) {
    for (let at = chunk.indexOf(0); at >= 0; at = chunk.indexOf(0, at + 1)) count++;
    checkNewFiles(count, { all: 0, untracked: 0 });
  }
  if (search.notes.size > 0) throw new TooLargeError('listing the files takes too long');
}

export function checkNewFiles(count: number, bytes: typeof MAX_BYTES): void {
  if (count > MAX_FILES) throw new TooLargeError(`there are over ${MAX_FILES.toLocaleString('en')} files`);
  if (bytes.all > MAX_BYTES.all) throw new TooLargeError(`the files have over ${MAX_BYTES.all / GB} GB`);
  if (bytes.untracked > MAX_BYTES.untracked)
    throw new TooLargeError(`the files that aren't in git have over ${MAX_BYTES.untracked / GB} GB`);
}
