import { posix } from 'node:path';
import { type Destination, type SessionHandle, statusOfRun } from '@coppice/client';
import {
  enumName,
  type NavigateResponse,
  required,
  RewindAction,
  type RewindResponse,
  type RewoundFile,
  RunState,
} from '@coppice/protocol';
import { appliedRewind, laterCommitsText, rewindsBetween } from '@coppice/thread';
import type { Cli, Report } from '../../cli';
import { parseEntry } from '../../entry-argument';
import { EXIT } from '../../failure';
import { openSession } from '../../gateway';
import { returnedMessageJson } from '../../json/messages';
import { sessionJson } from '../../json/sessions';
import { directoryNote, rewindLines, rewindSummary } from '../../render/rewind';
import { shortId } from '../../render/words';
import { returnedLines } from '../../returned-inputs';
import { followTurn } from '../../turn/follow';

export async function navigate(
  cli: Cli,
  [id, entry]: string[],
  { summarize }: { summarize?: string | true },
): Promise<Report> {
  const entryId = parseEntry(entry, 'start');
  const { handle } = await openSession(cli, id);

  const focus = summarize === true ? '' : summarize;
  const { response, failure } = await navigateAndFollow(cli, handle, {
    entryId,
    summarize: focus !== undefined,
    focus,
  });
  if (failure) return failure;
  const moved = required(response.session, 'session');
  const where = moved.leafId === 0 ? 'the start' : `entry ${moved.leafId}`;
  return {
    json: { ...sessionJson(moved), ...returnedMessageJson(response.message) },
    lines: response.message ? returnedLines([response]) : [],
    notes: cli.format === 'text' ? [`The next prompt goes on from ${where}.`] : [],
  };
}

interface RewindFlags {
  readonly apply?: boolean;
  readonly force?: boolean;
  readonly summarize?: boolean;
  readonly file?: string[];
}

export async function rewind(
  cli: Cli,
  [id, entry]: string[],
  { apply = false, force = false, summarize = false, file = [] }: RewindFlags,
): Promise<Report> {
  const entryId = parseEntry(entry, 'start');
  const { handle, session } = await openSession(cli, id);
  const paths = file.map((path) => recordedPath(session.cwd, path));

  // The same command again, as after a crash, waits for the rewind that is under way.
  const joins = apply && session.activeRun?.rewind?.entryId === entryId;
  let response = await handle.tree.rewind({ entryId, force, paths, apply: joins });
  if (apply && !joins) {
    const moved = await navigateAndFollow(cli, handle, {
      entryId,
      summarize,
      files: { force, paths, preview: response },
    });
    if (moved.failure) return moved.failure;
    response = appliedRewind(response, required(moved.response.run, 'run'), moved.response.session);
  }
  const { files, undoEntryId, laterCommits } = response;
  const json = {
    ...sessionJson(required(response.session, 'session')),
    ...returnedMessageJson(response.message),
    apply,
    directories: response.directories,
    files: files.map(fileJson),
    laterCommits,
    undoEntryId: undoEntryId === 0 ? null : String(undoEntryId),
  };
  if (cli.format !== 'text') return { json };
  const notes = [
    ...directoryNote(response),
    rewindSummary(files, apply),
    ...(laterCommits > 0 ? [laterCommitsText(laterCommits)] : []),
    ...nextSteps(shortId(session.id), response, { apply, force }),
    ...(apply && undoEntryId === 0 ? await earlierRewindNote(handle) : []),
  ];
  return { json, lines: rewindLines(files, { withDiffs: !apply }), notes };
}

/** A session records a path relative to its directory, or absolute outside it. */
function recordedPath(cwd: string, typed: string): string {
  const path = posix.resolve(cwd, typed);
  return path.startsWith(`${cwd}/`) ? posix.relative(cwd, path) : path;
}

async function earlierRewindNote(handle: SessionHandle): Promise<string[]> {
  const { session, rewinds } = await handle.tree.threadPage({ limit: 1 });
  const earlier = rewindsBetween(rewinds, session?.leafId ?? 0).at(-1);
  if (!earlier) return [];
  return [
    `An earlier rewind came here. To undo it: coppice session rewind ${shortId(handle.id)} ${earlier.entryId} --apply`,
  ];
}

function fileJson({ path, action, diff, conflict, leftAlone }: RewoundFile): object {
  return { path, action: enumName(RewindAction, action), diff, conflict, leftAlone: leftAlone || null };
}

function nextSteps(
  id: string,
  { files, undoEntryId }: RewindResponse,
  { apply, force }: RewindFlags,
): string[] {
  return [
    !apply && 'Nothing has changed yet: add --apply.',
    !force &&
      files.some(({ conflict }) => conflict) &&
      "--force replaces others' changes too, and can be undone.",
    undoEntryId !== 0 && `To undo it: coppice session rewind ${id} ${undoEntryId} --apply`,
  ].filter((step) => step !== false);
}

/** Goes back, and follows the run if there is one. An interrupt cancels it, unless it is too late for that. */
async function navigateAndFollow(
  cli: Cli,
  handle: SessionHandle,
  destination: Destination,
): Promise<{ response: NavigateResponse; failure?: Report }> {
  // An interrupt waits for the call that is under way, so that it can stop the run that the call began.
  const interrupted = cli.takeInterrupts();
  const response = await handle.tree.navigate(destination, interrupted).catch((error: unknown) => {
    interrupted.throwIfAborted();
    throw error;
  });
  if (!response.run) return { response };
  const status = statusOfRun(response.run, required(response.session, 'session'));
  // Only a summary has progress to stream.
  const follower: Cli =
    cli.format === 'stream-json' && !response.run.summary ? { ...cli, format: 'json' } : cli;
  const report = await followTurn(follower, handle, status, { wait: true, abortOnExit: true });
  if (report.exitCode === EXIT.noGateway) return { response, failure: report };
  const { run, session } = await handle.status({ runId: response.run.id });
  return run?.state === RunState.COMPLETED
    ? { response: { ...response, run, session } }
    : { response, failure: report };
}
