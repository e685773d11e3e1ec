import {
  CoppiceError,
  ProblemCode,
  type Run,
  type Session,
  SessionKind,
  WorktreeAction,
} from '@coppice/protocol';

/** The source of the note that has the output of an attempt's check. */
export const CHECK_NOTE_SOURCE = 'check';

/** The directory that approval rules, trust, lists and gc go by. */
export function projectOfSession({ project, cwd }: Pick<Session, 'project' | 'cwd'>): string {
  return project || cwd;
}

/** Whether a stop could leave some of its files written and others not. Such a run is finished, however late. */
export function isWritingFiles({ rewind, worktree }: Run): boolean {
  return rewind?.recorded === true || (worktree !== undefined && worktree.action !== WorktreeAction.CHECK);
}

export function noWorktreeError(): CoppiceError {
  return new CoppiceError(
    ProblemCode.CONFLICT,
    'The session has no worktree: it changes the files of its directory itself. `--worktree` starts a session in one.',
  );
}

/** For a session that leaves its worktree. Empty if no work stays behind. */
export function workLeftBehind({ worktree, changeSize }: Session): string {
  return worktree && !worktree.landed && changeSize?.files
    ? `The work so far hasn't landed, and stays on the branch ${worktree.branch}.`
    : '';
}

/** A side thread, or an agent in its parent's worktree, leaves that to the session whose work is under way there. */
export function commitsWorktree({ id, kind, worktree }: Session): boolean {
  const isGuest = kind === SessionKind.SIDE || kind === SessionKind.SPAWNED;
  return worktree !== undefined && (worktree.id === id || !isGuest);
}
