import { posix } from 'node:path';
import {
  CoppiceError,
  LIMITS,
  type NavigateRequest,
  Note,
  type PlanRewindRequest,
  type PlanRewindResponse,
  ProblemCode,
  required,
  type RewindOptions,
  RewindOrder,
  type RewindWork,
  type Run,
  type Worktree,
} from '@coppice/protocol';
import { laterCommitsText, REWIND_FOCUS } from '@coppice/thread';
import { changedFiles } from '@coppice/tools';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../change/store';
import { readEntry, readVisible } from '../rows/entries';
import { readChanges, readDirectoryChanges, readFileTrails } from '../rows/file-trails';
import { type Destination, findForkCut, findRewindDestination, moveLeaf } from './leaf';
import { beginRun, completeRun, findRun } from './runs';
import { checkIdle } from './settings';
import { branchSummaryOrder } from './summaries';

/** A note names this many files. */
const MAX_NOTED_FILES = 50;

export function planRewind(store: Store, request: PlanRewindRequest): Promise<PlanRewindResponse> {
  const { sessionId, realDirectories } = request;
  return changeSession(store, sessionId, async (change) => {
    const { sql, session, stored } = change;
    const { afterId, ...destination } = await (request.fork ? planForFork : planForSession)(change, request);
    const wanted = await withOtherNames(change, afterId, request.paths);
    const moves = await readDirectoryChanges(sql, session, afterId);
    const locate = (changedIn: number, path: string): string | undefined => {
      if (wanted.size > 0 && !wanted.has(path)) return undefined;
      if (session.worktree && changedIn < stored.firstOwnEntryId && posix.isAbsolute(path))
        return inOwnWorktree(session.worktree, path);
      // A path is relative to the directory of its time. If that is gone, the files went along with the session.
      const left = moves.find((move) => move.entryId > changedIn && realDirectories[move.from]);
      const directory = realDirectories[left?.from ?? session.cwd];
      return directory ? posix.resolve(directory, path) : path;
    };
    const files = await readFileTrails(sql, sessionId, afterId, locate);
    if (files.length > LIMITS.filesPerRewind) {
      const problem = `${files.length} files have changed since then, and a rewind takes up to ${LIMITS.filesPerRewind}. Go back in steps.`;
      throw new CoppiceError(ProblemCode.LIMIT_EXCEEDED, problem);
    }
    const next = await readEntry(sql, sessionId, Math.max(destination.entryId, 1));
    return {
      session,
      files,
      message: destination.message,
      since: next?.createdAt ?? change.now,
      earlierDirectories: [...new Set(moves.map(({ from }) => from))],
    };
  });
}

/** A renamed file goes back under both of its names, or else it would be gone, or be there twice. */
async function withOtherNames(
  { sql, session }: SessionChange,
  afterId: number,
  paths: readonly string[],
): Promise<Set<string>> {
  const wanted = new Set(paths);
  if (wanted.size === 0) return wanted;
  for (const { path, oldPath } of changedFiles((await readChanges(sql, session.id, { afterId })).values()))
    if (oldPath && (wanted.has(path) || wanted.has(oldPath))) wanted.add(path).add(oldPath);
  return wanted;
}

/** The changes after `afterId` are undone. */
interface Plan extends Destination {
  readonly entryId: number;
  readonly afterId: number;
}

async function planForSession(
  change: SessionChange,
  { entryId, keepSummary, runId }: PlanRewindRequest,
): Promise<Plan> {
  if (change.session.activeRun?.id !== runId) checkIdle(change.session, 'rewind');
  const destination = await findRewindDestination(change, entryId);
  if (keepSummary) await stayOnSummary(change, destination.leafId);
  // Where the leaf lands before the entry, what that entry did is undone too.
  return { ...destination, entryId, afterId: destination.leafId === entryId ? entryId : entryId - 1 };
}

/** A fork of the whole tree, or of the active thread, takes the files as they are. */
async function planForFork(
  { sql, session, stored }: SessionChange,
  { fork }: PlanRewindRequest,
): Promise<Plan> {
  const scope = fork?.scope;
  const { tipId: leafId = session.leafId, message } = await findForkCut(sql, stored, scope);
  const entryId = scope?.$case === 'beforeEntryId' ? scope.beforeEntryId : (scope?.atEntryId ?? 0);
  return { leafId, message, entryId, afterId: entryId || stored.lastEntryId };
}

/**
 * An inherited change outside the directory was made in the source or in one of its worktrees, which lie side by
 * side. This session has a copy of that file, and must leave any other alone.
 */
function inOwnWorktree({ source, path: top }: Worktree, path: string): string | undefined {
  const [name = ''] = posix.relative(posix.dirname(top), path).split('/');
  const checkout = name === '..' ? source : posix.join(posix.dirname(top), name);
  return path.startsWith(`${checkout}/`) ? top + path.slice(checkout.length) : undefined;
}

/** Begins the run. It goes to a compactor if it needs a summary, and then to a runner, which has the files. */
export async function orderRewind(
  change: SessionChange,
  { entryId, summarize, focus, runId }: NavigateRequest,
  { force, keepSummary, previewedEntries, paths }: RewindOptions,
  destinationId: number,
): Promise<void> {
  const { session } = change;
  if (previewedEntries !== undefined && previewedEntries !== session.counts?.entries)
    throw new CoppiceError(
      ProblemCode.CONFLICT,
      'The session has gone on since the preview, so nothing was changed. Look at the preview again.',
    );
  const move = keepSummary
    ? await stayOnSummary(change, destinationId)
    : { leafId: paths.length > 0 ? session.leafId : destinationId, fromId: session.leafId };
  const summary = summarize
    ? await branchSummaryOrder(change, move.leafId, `${REWIND_FOCUS} ${focus}`.trim())
    : undefined;
  beginRun(change, {
    id: runId,
    summary,
    rewind: RewindOrder.create({ entryId, force, keepSummary, paths, ...move }),
  });
}

/** The point of no return: the leaf, the summary and what each file holds now are committed together. */
export async function recordRewind(change: SessionChange, work: RewindWork): Promise<undefined> {
  const order = required(change.run.rewind, "the run's rewind");
  const fileChanges = work.writes.flatMap((write) => write.change ?? []);
  await moveLeaf(change, order.leafId, fileChanges, order.fromId);
  const undoEntryId = change.entries[0]?.id ?? 0;
  const summary = change.progress.rewind?.summary;
  if (summary) change.append(summary.kind);
  change.updateProgress({ rewind: { summary: undefined, work }, lostExecutions: 0 });
  change.updateRun({ rewind: { ...order, recorded: true, undoEntryId, laterCommits: work.laterCommits } });
  return undefined;
}

export function finishRewind(change: SessionChange, { files }: RewindWork): Promise<Run> {
  const order = { ...required(change.run.rewind, "the run's rewind"), files };
  change.noteRun({ rewind: order });
  const notes = notesForModel(order);
  // What an earlier rewind left alone is this one's to tell, unless this one took only some files.
  change.stored.pendingNotes =
    order.paths.length > 0 ? [...change.stored.pendingNotes, ...notes].slice(-MAX_NOTED_FILES) : notes;
  return completeRun(change);
}

/** The model takes the files to be as its thread left them, so it has to hear where they aren't. */
function notesForModel({ files, paths, laterCommits }: RewindOrder): Note[] {
  const listed = (heading: string, lines: readonly string[]): string[] => {
    const more = lines.length > MAX_NOTED_FILES ? [`And ${lines.length - MAX_NOTED_FILES} more.`] : [];
    return lines.length > 0 ? [heading, ...lines.slice(0, MAX_NOTED_FILES), ...more] : [];
  };
  const putBack = files.filter(({ leftAlone }) => !leftAlone).map(({ path }) => path);
  const leftAlone = files.flatMap(({ path, leftAlone: why }) => (why ? `${path}: ${why}` : []));
  const lines =
    paths.length > 0
      ? listed('The user has undone your changes to these files:', putBack)
      : [
          ...listed(
            "The user went back to this point, but these files weren't put back, and may have later changes:",
            leftAlone,
          ),
          ...(laterCommits > 0 ? [laterCommitsText(laterCommits)] : []),
        ];
  return lines.length > 0 ? [Note.create({ source: 'rewind', text: lines.join('\n') })] : [];
}

/** The leaf stays on the summary, and an undo returns to the branch that it tells of. */
async function stayOnSummary(
  change: SessionChange,
  parentId: number,
): Promise<{ leafId: number; fromId: number }> {
  const { sql, session, stored } = change;
  const { leafId } = session;
  const leaf = leafId === 0 ? undefined : await readVisible(sql, session.id, leafId);
  const kind = leaf?.body?.kind;
  if (kind?.$case !== 'branchSummary' || leaf?.parentId !== parentId)
    throw new CoppiceError(ProblemCode.CONFLICT, "The conversation isn't on a summary at that entry.");
  // Only the first rewind after the summary answers for its move, so a repeat records nothing.
  const isFirst =
    leafId === stored.lastEntryId && !(leaf.runId && (await findRun(change, leaf.runId))?.rewind);
  return { leafId, fromId: isFirst ? kind.branchSummary.fromId : leafId };
}
