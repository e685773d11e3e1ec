// Turns recorded changes into what a reviewer reads.
import { isUtf8 } from 'node:buffer';
import { type BlobRef, FileAction, type FileChange, type FileDiff, required } from '@coppice/protocol';
import { changesMode, standingChanges, versionAfter, versionBefore } from '@coppice/thread';
import type { Masker } from '../secrets/masker';
import { hasConflictMarkers, withoutConflictMarkers } from './conflict-markers';
import { countChangedLines, type LineCounts, looksBinary, maskedDiff } from './unified-diff';

const NO_FILE = Buffer.alloc(0);
/** Only a landing has larger files. As text they would take many times their size, if they fit in a string at all. */
const MAX_DIFFED_BYTES = 16 * 1024 * 1024;

export interface ChangedFile {
  readonly path: string;
  /** Empty unless it was renamed. */
  readonly oldPath: string;
  /** See `extendChanges`. A rename has one, from the old file to the new. */
  readonly changes: readonly FileChange[];
}

export type ReadVersion = (version: BlobRef) => Buffer;

/** By path, without the files whose changes cancel out. A deleted file and a new one of the same content are a rename. */
export function changedFiles(changesByFile: Iterable<readonly FileChange[]>): ChangedFile[] {
  const files = [...changesByFile]
    .map(standingChanges)
    .flatMap((changes) => (changes[0] ? { path: changes[0].path, oldPath: '', changes } : []))
    .sort((one, other) => (one.path < other.path ? -1 : 1));
  const only = ({ changes }: ChangedFile): FileChange | undefined =>
    changes.length === 1 && !changes[0]?.unrecorded ? changes[0] : undefined;

  const deleted = new Map<string, FileChange[]>();
  for (const change of files.map(only).reverse()) {
    if (!change?.before?.sizeBytes || change.after) continue;
    const same = deleted.get(versionBefore(change)) ?? [];
    deleted.set(versionBefore(change), same);
    same.push(change);
  }
  const paired = files.map((file) => {
    const made = only(file);
    const old = made && !made.before ? deleted.get(versionAfter(made))?.pop() : undefined;
    if (!made || !old) return file;
    const { before, beforeIsLink, mode } = old;
    return { ...file, oldPath: old.path, changes: [{ ...made, before, beforeIsLink, mode }] };
  });
  const oldPaths = new Set(paired.map(({ oldPath }) => oldPath));
  return paired.filter(({ path }) => !oldPaths.has(path));
}

/** The versions that have to be read to count or show these changes. */
export function versionsToRead(changes: readonly FileChange[]): BlobRef[] {
  return changes.filter(hasLines).flatMap(({ before, after }) => [before ?? [], after ?? []].flat());
}

export function countLines(changes: readonly FileChange[], read: ReadVersion, isExact: boolean): LineCounts {
  const counts = changes
    .filter(hasLines)
    .map((change) => versionsToShow(change, read))
    .map(({ before = NO_FILE, after = NO_FILE }) => countChangedLines(before, after, isExact));
  return {
    linesAdded: counts.reduce((sum, { linesAdded }) => sum + linesAdded, 0),
    linesRemoved: counts.reduce((sum, { linesRemoved }) => sum + linesRemoved, 0),
  };
}

/** Without a masker it has no diff. */
export function describeFile(file: ChangedFile, read: ReadVersion, masker: Masker | undefined): FileDiff {
  const { path, oldPath, changes } = file;
  const shown = changes.filter(hasLines).map((change) => versionsToShow(change, read));
  const diffs = shown
    .flatMap(({ before, after }) => (masker && maskedDiff(masker, path, before, after)) || [])
    .map((diff, index) => (index === 0 ? diff : diff.replace(/^--- .*\n\+\+\+ .*\n/, '')));
  const isBinary = versionsToRead(changes).some((version) => looksBinary(read(version)));
  const isText = shown.every(({ before = NO_FILE, after = NO_FILE }) => isUtf8(before) && isUtf8(after));
  const remarks = [
    ...changes.flatMap(remarksOn),
    ...(isBinary ? ['binary'] : []),
    ...(!isBinary && !isText ? ['not UTF-8'] : []),
    ...(shown.some(({ resolves }) => resolves) ? ['merge conflict resolved'] : []),
    ...(changes.length > 1 ? ['someone else changed it too'] : []),
  ];
  return {
    path,
    oldPath,
    action: actionOf(file),
    diff: diffs.join(''),
    ...countLines(changes, read, true),
    remarks: [...new Set(remarks)],
    mayHoldSecret: changes.some(({ mayHoldSecret }) => mayHoldSecret),
  };
}

function versionsToShow(
  change: FileChange,
  read: ReadVersion,
): { before: Buffer | undefined; after: Buffer | undefined; resolves: boolean } {
  const [before, after] = [change.before && read(change.before), change.after && read(change.after)];
  const resolves =
    before !== undefined && hasConflictMarkers(before) && !(after && hasConflictMarkers(after));
  return { before: resolves ? withoutConflictMarkers(before) : before, after, resolves };
}

function hasLines(change: FileChange): boolean {
  return (
    change.unrecorded === '' && change.before?.sha256 !== change.after?.sha256 && !isTooLargeToDiff(change)
  );
}

function isTooLargeToDiff({ before, after }: FileChange): boolean {
  return Math.max(before?.sizeBytes ?? 0, after?.sizeBytes ?? 0) > MAX_DIFFED_BYTES;
}

function actionOf({ oldPath, changes }: ChangedFile): FileAction {
  if (oldPath) return FileAction.RENAME;
  if (changes.some(({ unrecorded }) => unrecorded)) return FileAction.MODIFY;
  if (!required(changes.at(-1), 'a change').after) return FileAction.DELETE;
  return changes[0]?.before ? FileAction.MODIFY : FileAction.CREATE;
}

function remarksOn(change: FileChange): string[] {
  const { before, after, mode, afterMode = mode, beforeIsLink, afterIsLink, doubt, unrecorded } = change;
  return [
    changesMode(change) && `mode ${mode.toString(8)} → ${afterMode.toString(8)}`,
    !before && after && !afterIsLink && (afterMode & 0o100) !== 0 && 'executable',
    (beforeIsLink || afterIsLink) && 'symlink',
    isTooLargeToDiff(change) && 'too large for a diff',
    doubt && `changed ${doubt}, so perhaps not by the agent`,
    unrecorded && `not recorded: ${unrecorded}`,
  ].flatMap((remark) => remark || []);
}
