import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findSessionAtWork, SessionHandle, storedSession, requireWorktree } from '@coppice/client';
import type { Landing, Session, WorktreeOptions } from '@coppice/protocol';
import { landingText, leftOutLines, oneLine, resolvingText } from '@coppice/thread';
import { UsageError } from '../../failure';
import { fileLine } from '../../render/changes';
import { commandLine, shortId } from '../../render/words';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { choose, confirm } from '../picker/choose';
import type { Row } from '../picker/frame';
import { onEnter, pick } from '../picker/picker';
import { drawDiff } from './diff-rows';

/** Shows what would land, and lands it if the user agrees. True if it did. */
export async function land(tui: TuiContext, session: Session): Promise<boolean> {
  const { source, branch } = requireWorktree(session);
  const { worktree } = new SessionHandle(tui.link, session.id);
  const preview = await worktree.previewLanding();
  const isApplied = preview.conflicts.length === 0 && preview.files.length > 0;
  if (isApplied && !(await agreesToLand(tui, preview, `Land ${branch}`, source))) return false;
  const landing = isApplied ? await worktree.land() : preview;
  const outcome = landingText(landing, { isApplied, source });
  if (landing.conflicts.length > 0) {
    if (await confirm(tui, 'Have the agent resolve the conflict?', 'Yes, in its worktree', outcome))
      tui.notice(styled('dim', resolvingText((await worktree.resolveConflicts()).conflicts)));
    else tui.notice(styled('yellow', outcome));
    return false;
  }
  const undo =
    session.id === tui.current.id
      ? '/land undo'
      : commandLine(tui.cli, 'session', 'land', shortId(session.id), '--undo', '--apply');
  tui.notice(
    styled(isApplied ? 'green' : 'dim', outcome),
    ...leftOutLines(landing.leftOut).map((line) => styled('yellow', line)),
    ...(isApplied ? [styled('dim', `To undo it: ${undo}`)] : []),
  );
  return isApplied;
}

/** Of several files, all are named before the first diff. */
async function agreesToLand(
  tui: TuiContext,
  landing: Landing,
  title: string,
  source: string,
): Promise<boolean> {
  const { files, leftOut } = landing;
  const rows: Row[] = [
    ...(files.length > 1 ? [...files.map((file) => ({ text: fileLine(file) })), { text: '' }] : []),
    ...files.flatMap((file) => [
      { text: fileLine(file) },
      ...drawDiff(tui, file).flatMap((line) => line.rows),
    ]),
  ];
  const agrees = await pick<Row & { place: number }, true>(tui, {
    title: () => title,
    isTall: true,
    read: () => [{ items: rows.map((row, place) => ({ ...row, place })), hasMore: false }],
    keyOf: ({ place }) => place,
    row: (row) => row,
    note: () => [landingText(landing, { isApplied: false, source }), ...leftOutLines(leftOut)].join(' '),
    actions: [onEnter('land', (_row, { close }) => close(true))],
    onOtherKey: () => undefined,
  });
  return agrees === true;
}

export async function discard(tui: TuiContext): Promise<void> {
  const session = storedSession(tui.current);
  const { branch } = requireWorktree(session);
  const note = `Its work stays on the branch ${branch}. Its ignored files are deleted.`;
  if (await confirm(tui, 'Remove the worktree?', 'Remove it', note))
    await tui.current.caughtUp(await new SessionHandle(tui.link, session.id).worktree.discard());
}

/** Before a new session's first prompt. It throws if the user leaves the question, so that the prompt comes back. */
export async function offerWorktree(tui: TuiContext): Promise<WorktreeOptions | undefined> {
  const { localCwd } = tui.current;
  const other =
    (!localCwd || mayBeInRepository(localCwd)) && (await findSessionAtWork(tui.link, tui.current));
  if (!other) return undefined;
  const choices = [
    { value: true, name: 'Work in a worktree', aside: 'apart, until you /land it' },
    { value: false, name: 'Work here too', aside: 'the changes will mix' },
  ];
  const note = `It is ${shortId(other.id)}, "${oneLine(other.title, 60)}".`;
  const isApart = await choose(tui, 'Another session is at work in this directory', choices, {
    isMenu: true,
    note,
  });
  if (isApart === undefined) throw new UsageError("The prompt wasn't sent.");
  return isApart ? { branch: '' } : undefined;
}

/** A directory that this machine lacks is a remote gateway's, and may well be in one. */
function mayBeInRepository(cwd: string): boolean {
  for (let folder = cwd; !existsSync(join(folder, '.git')); folder = dirname(folder))
    if (folder === dirname(folder)) return !existsSync(cwd);
  return true;
}
