import {
  describeError,
  type FileChange,
  type FileTrail,
  required,
  RewindAction,
  type RewindRequest,
  RewoundFile,
  type Session,
} from '@coppice/protocol';
import { versionOf } from '@coppice/thread';
import { RecordedFile, unifiedDiff } from '@coppice/tools';
import type { Runner } from '../runner';
import { readWholeBlob, saveBlob } from '../session/blobs';

export interface Restoration {
  readonly file: RecordedFile;
  readonly change: FileChange;
  /** For a file that has to be made again. */
  readonly mode: number;
}

export interface Finding {
  readonly report: RewoundFile;
  /** Set if the file is to be written. What it holds now has been stored. */
  readonly restoration?: Restoration;
}

/** Undefined for a file that already is as it was. */
export async function examineFile(
  runner: Runner,
  session: Session,
  trail: FileTrail,
  { apply, force }: RewindRequest,
): Promise<Finding | undefined> {
  const {
    path,
    before: target,
    after: latest,
    mode,
    editedBetween,
  } = required(trail.change, "the trail's change");
  const file = await RecordedFile.at(session.cwd, path);
  const report = RewoundFile.create({
    path: file.name,
    action: target ? RewindAction.RESTORE : RewindAction.DELETE,
  });

  const now = await file.read().catch((error: unknown) => {
    Object.assign(report, { conflict: true, leftAlone: describeError(error) });
  });
  if (!now) return { report };
  if (now.version === versionOf(target)) return undefined;
  const isUntouched = trail.expected.includes(now.version);
  // The session's own changes have cancelled out, so whatever differs is someone else's alone.
  if (!isUntouched && versionOf(latest) === versionOf(target)) return undefined;

  if (!now.file) report.action = RewindAction.CREATE;
  report.diff = unifiedDiff(
    file.name,
    now.file?.content,
    target && (await readWholeBlob(runner, session, target)),
  );
  report.conflict = editedBetween || !isUntouched;
  if (report.conflict && !force)
    report.leftAlone = `Someone else has ${now.file || isUntouched ? 'changed' : 'deleted'} it since.`;
  if (!apply || report.leftAlone) return { report };

  const before = now.file && (await saveBlob(runner, session, [now.file.content]));
  const change = { path, before, after: target, mode: now.file?.mode ?? 0, editedBetween: false };
  return { report, restoration: { file, change, mode } };
}
