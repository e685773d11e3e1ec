import {
  type Entry,
  type FileOutcome,
  required,
  RewindAction,
  type RewindResponse,
  type RewoundFile,
  type Run,
  type Session,
  type ThreadRewind,
} from '@coppice/protocol';
import { plural } from './words';

/** Undefined unless the entry is a move of the leaf that put files back. */
export function threadRewindOf({ id, parentId, createdAt, body }: Entry): ThreadRewind | undefined {
  const move = body?.kind?.$case === 'leafMove' ? body.kind.leafMove : undefined;
  if (!move?.fileChanges.length) return undefined;
  return {
    entryId: id,
    parentId,
    fileCount: move.fileChanges.length,
    createdAt,
    leafStayed: move.fromId === parentId,
  };
}

/** The rewinds to show after one entry of a thread, and before the next if there is one. */
export function rewindsBetween(
  rewinds: readonly ThreadRewind[],
  previousId: number,
  nextId = Infinity,
): ThreadRewind[] {
  return rewinds.filter(({ entryId, parentId }) => parentId === previousId && entryId < nextId);
}

/** Each once, oldest first. */
export function mergeRewinds(known: readonly ThreadRewind[], added: readonly ThreadRewind[]): ThreadRewind[] {
  const byId = new Map([...known, ...added].map((rewind) => [rewind.entryId, rewind]));
  return [...byId.values()].sort((one, other) => one.entryId - other.entryId);
}

export function rewindText({ fileCount, leafStayed }: ThreadRewind): string {
  return `${leafStayed ? 'Put back' : 'Rewound to here, with'} ${plural(fileCount, 'file')}`;
}

/** Empty if there are none. */
export function laterCommitsText(count: number): string {
  if (count === 0) return '';
  return `Git has ${plural(count, 'commit')} from after that point. A rewind doesn't move HEAD, so what it puts back shows as uncommitted changes.`;
}

export function fileOutcomeOf({ path, action, conflict, leftAlone }: RewoundFile): FileOutcome {
  const [create, remove] = [action === RewindAction.CREATE, action === RewindAction.DELETE];
  return { path, create, delete: remove, conflict, leftAlone };
}

/** What a completed rewind did. Its run keeps no diffs, so those are the preview's. */
export function appliedRewind(
  preview: RewindResponse,
  run: Run,
  session: Session | undefined,
): RewindResponse {
  const { files, undoEntryId, laterCommits } = required(run.rewind, "the run's rewind");
  const diffs = new Map(preview.files.map(({ path, diff }) => [path, diff]));
  const withDiff = (file: FileOutcome): RewoundFile => {
    const { path, conflict, leftAlone } = file;
    return { path, action: actionOf(file), diff: diffs.get(path) ?? '', conflict, leftAlone };
  };
  return { ...preview, session, files: files.map(withDiff), undoEntryId, laterCommits };
}

function actionOf(file: FileOutcome): RewindAction {
  if (file.create) return RewindAction.CREATE;
  return file.delete ? RewindAction.DELETE : RewindAction.RESTORE;
}
