// Finds the paths that may differ from an index's last snapshot: by a walk, or from what a watch has reported.
import type { Stats } from 'node:fs';
import { link, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '../files/place';
import {
  folderOf,
  type Git,
  type GitPath,
  isIgnoreFile,
  joinPaths,
  lstatOf,
  pathAsText,
  type StatusEntry,
} from '../git/git';

/** In a nested repository, an entry of this name makes git look at its files as at any folder's. */
export const PLACEHOLDER = '.coppice-placeholder';

export interface Suspect {
  /** It is in our index. */
  readonly isTracked: boolean;
  readonly isDeleted?: boolean;
  /** Git takes it for unchanged, and would read it again only once it has left the index. */
  readonly isMissedByGit?: boolean;
}

export interface WatchHints {
  /** See FolderWatch. */
  readonly reported: readonly GitPath[];
  /** Otherwise the times and the size of every file in the index are checked too. */
  readonly trustsWatch: boolean;
}

interface Index {
  readonly git: Git;
  readonly gitDir: string;
  readonly prepareWalk: () => Promise<void>;
}

/** What the last scan saw that git's index doesn't show. */
interface Known {
  readonly skipped: ReadonlyMap<GitPath, unknown>;
  readonly recent: ReadonlyMap<GitPath, string>;
}

export async function findSuspects(
  index: Index,
  known: Known,
  hints: WatchHints | undefined,
): Promise<Map<GitPath, Suspect>> {
  const suspects = (hints && (await fromHints(index.git, known, hints))) ?? (await fromWalk(index));
  for (const [path, stamp] of known.recent) {
    const stats = suspects.has(path) ? undefined : statOf(index.git.cwd, path);
    if (stats && stampOf(stats) !== stamp) suspects.set(path, { isTracked: true, isMissedByGit: true });
  }
  for (const path of suspects.keys()) if (path.endsWith(`/${PLACEHOLDER}`)) suspects.delete(path);
  return suspects;
}

/** Undefined where only a walk can tell: after a change to ignore rules, a nested repository or a file of two names. */
async function fromHints(
  git: Git,
  { skipped }: Known,
  { reported, trustsWatch }: WatchHints,
): Promise<Map<GitPath, Suspect> | undefined> {
  const among = (paths: readonly GitPath[], args: string[]): Promise<GitPath[]> | GitPath[] =>
    paths.length > 0
      ? git.with({ GIT_LITERAL_PATHSPECS: '1' }).paths([...args, '--', ...paths.map(pathAsText)])
      : [];
  const diff = ['diff-files', '--name-only', '-z'];
  const touched = await (trustsWatch ? among(reported, diff) : git.paths(diff));
  // Each run of git reads the whole index, and most often the first has found all that was reported.
  const isExplained = (path: GitPath): boolean => touched.includes(path) || !lstatOf(git.cwd, path);
  const unexplained = reported.filter((path) => !isExplained(path));
  // Asked about a path in a nested repository that the index has nothing of, git lists neither of the two.
  const isNested = (path: GitPath): boolean =>
    path !== '' && (lstatOf(git.cwd, `${path}/.git`) !== undefined || isNested(folderOf(path)));
  if (unexplained.some(isNested)) return undefined;
  const untracked = await among(unexplained, ['ls-files', '--others', '--exclude-standard', '-z']);
  const affectsOthers = (path: GitPath): boolean => {
    const stats = lstatOf(git.cwd, path);
    return isIgnoreFile(path) || (stats !== undefined && (stats.isDirectory() || stats.nlink > 1));
  };
  if ([...touched, ...untracked].some(affectsOthers)) return undefined;
  const isFolder = folderTest(git.cwd);
  const suspectOf = (path: GitPath, isTracked: boolean): [GitPath, Suspect] => [
    path,
    { isTracked, isDeleted: !isFolder(folderOf(path)) },
  ];
  return new Map([
    ...[...skipped.keys(), ...untracked].map((path) => suspectOf(path, false)),
    ...touched.map((path) => suspectOf(path, true)),
  ]);
}

async function fromWalk({ git, gitDir, prepareWalk }: Index): Promise<Map<GitPath, Suspect>> {
  await prepareWalk();
  const [index, oldIndex] = [join(gitDir, 'index'), join(gitDir, 'index.old')];
  await rm(oldIndex, { force: true });
  const old = await unlessMissing(link(index, oldIndex).then(() => stat(oldIndex)));
  const suspects = new Map<GitPath, Suspect>((await statusOf(git)).map((entry) => [entry.path, entry]));
  // Status doesn't list a file whose content is the same, as after `chmod 600`. But it does rewrite the index.
  if (old && old.ino !== (await stat(index)).ino) {
    const touched = await git.with({ GIT_INDEX_FILE: oldIndex }).paths(['diff-files', '--name-only', '-z']);
    for (const path of touched) if (!suspects.has(path)) suspects.set(path, { isTracked: true });
  }
  return suspects;
}

async function statusOf(git: Git, entered: ReadonlySet<GitPath> = new Set()): Promise<StatusEntry[]> {
  const entries = await git.status();
  // Git lists no folder where the index has a file of its name.
  const hasBecomeRepository = ({ path, isTracked }: StatusEntry): boolean =>
    isTracked &&
    lstatOf(git.cwd, path)?.isDirectory() === true &&
    lstatOf(git.cwd, `${path}/.git`) !== undefined;
  const nested = entries
    .map((entry) => (hasBecomeRepository(entry) ? `${entry.path}/` : entry.path))
    .filter((path) => path.endsWith('/') && !entered.has(path));
  if (nested.length === 0) return entries;
  const id = await git.text(['hash-object', '-w', '--stdin']);
  const lines = nested.map((path) => `100644 ${id}\t${path}${PLACEHOLDER}`);
  // This drops git's cache of untracked files, which would go on listing each repository in place of its files.
  await git
    .withSettings(['core.untrackedCache=false'])
    .run(['update-index', '-z', '--index-info'], joinPaths(lines));
  return statusOf(git, new Set([...entered, ...nested]));
}

/** Undefined unless it is a file or a symlink. */
export function statOf(root: string, path: GitPath): Stats | undefined {
  const stats = lstatOf(root, path);
  return stats?.isFile() || stats?.isSymbolicLink() ? stats : undefined;
}

export function stampOf({ ctimeMs, mtimeMs, size, ino, mode }: Stats): string {
  return [ctimeMs, mtimeMs, size, ino, mode].join(' ');
}

/** Tells whether a path is a folder that no symlink leads to. It looks at each only once. */
export function folderTest(root: string): (path: GitPath) => boolean {
  const known = new Map([['', true]]);
  return function isFolder(path): boolean {
    const answer =
      known.get(path) ?? (isFolder(folderOf(path)) && lstatOf(root, path)?.isDirectory() === true);
    known.set(path, answer);
    return answer;
  };
}
