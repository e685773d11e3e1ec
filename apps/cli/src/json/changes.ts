import {
  type ChangeSize,
  enumName,
  FileAction,
  type FileChange,
  type FileDiff,
  type LeftOutFile,
  type Session,
} from '@coppice/protocol';
import { summaryOf } from '@coppice/thread';

export function changeSizeJson(size: ChangeSize | undefined): object {
  return {
    filesChanged: size?.files ?? 0,
    linesAdded: size?.linesAdded ?? 0,
    linesRemoved: size?.linesRemoved ?? 0,
  };
}

export function fileDiffJson({
  path,
  action,
  diff,
  linesAdded,
  linesRemoved,
  oldPath,
  remarks,
}: FileDiff): object {
  return {
    path,
    action: enumName(FileAction, action),
    diff,
    linesAdded,
    linesRemoved,
    oldPath: oldPath || null,
    remarks,
  };
}

export function fileChangeJson({ path, before, after, doubt, unrecorded }: FileChange): object {
  const action = before ? (after ? 'modify' : 'delete') : after ? 'create' : null;
  return { path, action, doubt: doubt || null, unrecorded: unrecorded || null };
}

export function leftOutJson({ path, reason }: LeftOutFile): object {
  return { path, reason };
}

export function worktreeJson({ worktree }: Session): object | null {
  if (!worktree) return null;
  const { path, branch, source, landed, discarded } = worktree;
  return { path, branch, source, landed, discarded };
}

/** A row of the table of attempts, or of `session wait`. */
export function summaryJson(session: Session, now: Date): object {
  const { sessionId, title, model, outcome, checkPassed, costUsd, durationMs, branch } = summaryOf(
    session,
    now,
  );
  return {
    sessionId,
    title,
    model: model || null,
    outcome,
    checkPassed: checkPassed ?? null,
    ...changeSizeJson(session.changeSize),
    costUsd,
    durationMs,
    branch: branch || null,
  };
}
