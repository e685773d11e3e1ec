import { join } from 'node:path';
import { LIMITS } from '@coppice/protocol';
import { plural } from '@coppice/thread/words';
import { MAX_FILE_BYTES } from '../files/regular-file';
import { RecordedFile, type FileVersion } from '../files/restore-file';
import type { VersionChange } from '../files/store-change';
import {
  type GitPath,
  isTextPath,
  pathAsText,
  folderOf,
  isIgnoreFile,
  lstatOf,
  type TreeChange,
  type TreeEntry,
} from '../git/git';
import { type ChangeIndex, type Snapshot, usualMode } from './change-index';
import { diffEditedTrees } from './edited-files';
import { PLACEHOLDER } from './suspects';

/** Of both versions of all files of one call. The host holds them until they are stored. */
const MAX_BYTES = 128 * 1024 * 1024;
/** A file's times come from a clock that may lag by a tick. */
const CLOCK_TICK_MS = 20;
const MAX_NAMED = 200;
/** With a path, it stands for the id of a version that git needn't be asked for. */
const ON_DISK = 'on-disk:';

/** Its path is absolute. With `unrecorded` it has no versions. */
export interface FoundChange extends VersionChange {
  readonly unrecorded: string;
}

export interface Comparison {
  readonly before: Snapshot;
  readonly after: Snapshot;
  /** When `before` was taken; 0 if that isn't known. */
  readonly sinceMs: number;
  /** It may have been taken on a watch's word. See ScanOptions. */
  readonly isFromWatch: boolean;
  /** False for an absolute path whose change can't be the session's. */
  isWanted(path: string): boolean;
  /** Why a file's content mustn't be read; empty if it may be. */
  whyUnrecorded(path: string): string;
}

/** What differs between two snapshots of an index, with the content of both versions. */
export async function compareSnapshots(index: ChangeIndex, comparison: Comparison): Promise<FoundChange[]> {
  const { before, after, sinceMs } = comparison;
  if (before === after) return [];
  const { root } = index.folder;
  const absolute = (path: GitPath): string => join(root, pathAsText(path));
  const differences = await diffEditedTrees(index.git, before, after);
  const unrecorded = new Map<GitPath, string>();
  const inTrees = withoutEarlier(root, differences, comparison, unrecorded);
  const listed = new Set(inTrees.map(({ path }) => path));

  for (const [path, { reason }] of [...before.skipped, ...after.skipped])
    if (before.skipped.get(path)?.stamp !== after.skipped.get(path)?.stamp) unrecorded.set(path, reason);
  const withOtherMode = [
    ...new Set(before.modes === after.modes ? [] : [...before.modes.keys(), ...after.modes.keys()]),
  ].filter((path) => before.modes.get(path) !== after.modes.get(path) && !listed.has(path));
  for (const path of [...listed, ...withOtherMode]) {
    const reason = isTextPath(path) ? comparison.whyUnrecorded(absolute(path)) : "its name isn't UTF-8";
    if (reason) unrecorded.set(path, reason);
  }
  const isRecordable = (path: GitPath): boolean =>
    !unrecorded.has(path) && comparison.isWanted(absolute(path));

  const inGit = inTrees.filter(({ path }) => isRecordable(path));
  const onDisk = withOtherMode.filter(isRecordable);
  const wanted = [...inGit, ...onDisk.map((path) => changeOfMode(path, false))];
  const mayBeTooLarge = inGit.length > 0 && wanted.length * 2 * MAX_FILE_BYTES > MAX_BYTES;
  const sizes = mayBeTooLarge ? await index.git.objectSizes(idsOf(inGit)) : new Map<string, number>();
  for (const path of onDisk) sizes.set(`${ON_DISK}${path}`, lstatOf(root, path)?.size ?? 0);
  const kept = withinLimits(wanted, sizes, unrecorded);
  const changes = kept.filter(({ path }) => listed.has(path));
  const objects =
    changes.length > 0 ? await index.git.readObjects(idsOf(changes)) : new Map<string, Buffer>();
  for (const { path } of kept.filter(({ path }) => !listed.has(path))) {
    const file = await new RecordedFile(root, pathAsText(path)).read().catch(() => undefined);
    if (!file) continue;
    changes.push(changeOfMode(path, (file.mode & 0o100) !== 0));
    objects.set(`${ON_DISK}${path}`, file.content);
  }

  const madeFolders = foldersMade(root, differences, sinceMs);
  const found = changes.flatMap(({ path, before: old, after: now }): FoundChange[] => {
    const versionIn = ({ modes }: Snapshot, entry: TreeEntry | undefined): FileVersion | undefined => {
      const content = entry && objects.get(entry.id);
      if (entry && !content) unrecorded.set(path, 'git no longer has its earlier version');
      const mode = entry?.kind === 'link' ? 0 : (modes.get(path) ?? usualMode(entry?.kind === 'executable'));
      return content && { content, mode, isLink: entry.kind === 'link' };
    };
    const versions = { before: versionIn(before, old), after: versionIn(after, now) };
    const newFolders = old ? 0 : countAbove(path, madeFolders);
    return unrecorded.has(path) ? [] : [{ path: absolute(path), ...versions, newFolders, unrecorded: '' }];
  });
  const named = [...unrecorded].filter(([path]) => comparison.isWanted(absolute(path)));
  const others: [GitPath, string][] = [
    ['', `${plural(named.length - MAX_NAMED, 'more file')} can't be kept`],
  ];
  const shown = named.length > MAX_NAMED ? [...named.slice(0, MAX_NAMED), ...others] : named;
  return [...found, ...shown.map(([path, reason]) => unrecordedChange(absolute(path), reason))];
}

function unrecordedChange(path: string, unrecorded: string): FoundChange {
  return { path, before: undefined, after: undefined, newFolders: 0, unrecorded };
}

function isOfFile({ path, before, after }: TreeChange): boolean {
  return (before ?? after)?.kind !== 'folder' && !path.endsWith(`/${PLACEHOLDER}`);
}

function idsOf(changes: readonly TreeChange[]): string[] {
  return [...new Set(changes.flatMap(({ before, after }) => [before?.id ?? [], after?.id ?? []].flat()))];
}

/**
 * The changes to files, without those that are older than the first snapshot. That may lack a file which was ignored
 * until now, or a write which the watch missed. A rewind mustn't take those for the session's, so a new file of which
 * it can't be told goes into `unrecorded`.
 */
function withoutEarlier(
  root: string,
  differences: readonly TreeChange[],
  { sinceMs, isFromWatch, ...snapshots }: Comparison,
  unrecorded: Map<GitPath, string>,
): TreeChange[] {
  const isTouched = (path: GitPath): boolean =>
    (lstatOf(root, path)?.ctimeMs ?? Infinity) >= sinceMs - CLOCK_TICK_MS;
  const isBelow = (path: GitPath, test: (folder: GitPath) => boolean): boolean =>
    path.includes('/') && (test(folderOf(path)) || isBelow(folderOf(path), test));
  // A file keeps its times when a folder above it is renamed. That folder and its parent don't.
  const mayBeRenamed = (folder: GitPath): boolean => isTouched(folder) && isTouched(folderOf(folder));
  // A change to a folder's entries would have set both of its times.
  const isRenamed = (folder: GitPath): boolean => {
    const stats = lstatOf(root, folder);
    return stats !== undefined && stats.ctimeMs > stats.mtimeMs && mayBeRenamed(folder);
  };
  const revealsFiles =
    snapshots.before.excludes !== snapshots.after.excludes ||
    differences.some(({ path }) => isIgnoreFile(path));
  const deleted = new Set(differences.flatMap(({ before, after }) => (after ? [] : (before?.id ?? []))));
  // Times alone drop a change only where they must, since a network drive's come from another clock.
  return differences.filter(isOfFile).filter(({ path, before, after }) => {
    if (!after || deleted.has(after.id) || (before && !isFromWatch) || isTouched(path)) return true;
    if (before) return !revealsFiles && isBelow(path, mayBeRenamed);
    if (isBelow(path, isRenamed)) return true;
    // A .gitignore that ignores itself is in no snapshot, so only its folder shows that it has gone.
    const mayDrop = isFromWatch || revealsFiles;
    if (!isBelow(path, mayDrop ? mayBeRenamed : isTouched)) return !mayDrop;
    unrecorded.set(path, 'it is older than the command, and may have been there before');
    return false;
  });
}

/** The trees don't differ for a file whose mode alone has changed, so its content has to come from the disk. */
function changeOfMode(path: GitPath, isExecutable: boolean): TreeChange {
  const entry = { kind: isExecutable ? 'executable' : 'file', id: `${ON_DISK}${path}` } as const;
  return { path, before: entry, after: entry };
}

/** Past the limits, the top folders with the most changes are only named, so that none is put back in part. */
function withinLimits(
  changes: readonly TreeChange[],
  sizes: ReadonlyMap<string, number>,
  unrecorded: Map<GitPath, string>,
): TreeChange[] {
  const groups = new Map<GitPath, TreeChange[]>();
  for (const change of changes) {
    const [top = ''] = change.path.split('/', 1);
    const group = groups.get(top) ?? [];
    groups.set(top, group);
    group.push(change);
  }
  const kept: TreeChange[] = [];
  let keptBytes = 0;
  for (const [top, group] of [...groups].sort(([, one], [, other]) => one.length - other.length)) {
    // Git holds identical files once, but each is copied, searched for secrets and stored by itself.
    const bytes = group
      .flatMap((change) => idsOf([change]))
      .reduce((sum, id) => sum + (sizes.get(id) ?? 0), 0);
    if (kept.length + group.length > LIMITS.filesPerRewind)
      unrecorded.set(top, `over ${LIMITS.filesPerRewind} files changed in one call`);
    else if (keptBytes + bytes > MAX_BYTES)
      unrecorded.set(top, `over ${MAX_BYTES / 2 ** 20} MB changed in one call`);
    else {
      kept.push(...group);
      keptBytes += bytes;
    }
  }
  return kept;
}

/** A tree has no empty folder, so one that was there before is known by its age. A renamed one is old too. */
function foldersMade(root: string, differences: readonly TreeChange[], sinceMs: number): Set<GitPath> {
  const mayBeRenamed = differences.some(({ before, after }) => before?.kind === 'folder' && !after);
  const isOld = (path: GitPath): boolean =>
    (lstatOf(root, path)?.birthtimeMs || Infinity) < sinceMs - CLOCK_TICK_MS;
  const made = differences.filter(({ before, after }) => !before && after?.kind === 'folder');
  return new Set(made.map(({ path }) => path).filter((path) => mayBeRenamed || !isOld(path)));
}

function countAbove(path: GitPath, folders: ReadonlySet<GitPath>): number {
  const folder = folderOf(path);
  return folders.has(folder) ? 1 + countAbove(folder, folders) : 0;
}
