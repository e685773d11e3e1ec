import { type SessionHandle, waitForSessions, requireWorktree } from '@coppice/client';
import { discardedText, landingText, leftOutLines, resolvingText } from '@coppice/thread';
import type { Cli, Report } from '../../cli';
import { EXIT } from '../../failure';
import { openSession } from '../../gateway';
import { fileDiffJson, leftOutJson } from '../../json/changes';
import { sessionJson } from '../../json/sessions';
import { fileLines } from '../../render/changes';
import { commandLine, shortId } from '../../render/words';
import { styled } from '../../screen/screen';
import { followTurn } from '../../turn/follow';

export async function land(
  cli: Cli,
  [id]: string[],
  { apply = false, undo = false, resolve = false },
): Promise<Report> {
  const { handle, session } = await openSession(cli, id);
  const { source } = requireWorktree(session);
  if (resolve) return resolveConflicts(cli, handle);
  const landing = await (apply ? handle.worktree.land({ undo }) : handle.worktree.previewLanding({ undo }));
  const { files, conflicts, leftOut } = landing;
  const hasConflicts = conflicts.length > 0;
  const exitCode = hasConflicts ? EXIT.failed : EXIT.completed;
  const json = {
    sessionId: session.id,
    apply,
    undo,
    source,
    files: files.map(fileDiffJson),
    conflicts,
    leftOut: leftOut.map(leftOutJson),
  };
  if (cli.format !== 'text') return { json, exitCode };

  const command = (...flags: string[]): string =>
    commandLine(cli, 'session', 'land', shortId(session.id), ...flags);
  const outcome = landingText(landing, { isApplied: apply, undo, source });
  if (hasConflicts) {
    const offer = undo ? [] : [`To have the agent resolve that in its worktree: ${command('--resolve')}`];
    return { json, exitCode, notes: [styled('red', outcome), ...offer] };
  }
  const next = apply
    ? !undo && `To undo it: ${command('--undo', '--apply')}`
    : 'Nothing has changed yet: add --apply.';
  return {
    json,
    lines: fileLines(files, { withDiffs: !apply }),
    notes: [
      outcome,
      ...leftOutLines(leftOut).map((line) => styled('yellow', line)),
      ...(next && files.length > 0 ? [next] : []),
    ],
  };
}

async function resolveConflicts(cli: Cli, handle: SessionHandle): Promise<Report> {
  const { conflicts, status } = await handle.worktree.resolveConflicts();
  const json = { sessionId: handle.id, apply: false, files: [], conflicts };
  if (cli.format === 'text') cli.screen.note(resolvingText(conflicts));
  if (!status) return { json };
  const report = await followTurn(cli, handle, status, { wait: true });
  // An attempt's check follows the turn, and a landing needs an idle session.
  if (report.exitCode === EXIT.completed)
    await waitForSessions(handle.link, [await handle.read()], { signal: cli.takeInterrupts() });
  return { ...report, json: { ...report.json, ...json } };
}

export async function discard(cli: Cli, [id]: string[], { force = false }): Promise<Report> {
  const { handle } = await openSession(cli, id);
  const session = await handle.worktree.discard({ force });
  return { json: sessionJson(session), lines: [discardedText(requireWorktree(session))] };
}
