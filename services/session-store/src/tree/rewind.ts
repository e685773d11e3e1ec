import {
  CoppiceError,
  LIMITS,
  type PlanRewindRequest,
  type PlanRewindResponse,
  ProblemCode,
  type RecordRewindRequest,
  type RecordRewindResponse,
} from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import { readFileTrails } from '../entries/file-trails';
import { readVisible } from '../entries/visible';
import { checkIdle } from '../sessions/settings';
import type { Store } from '../store';
import { landingOfRewind } from './landing';
import { moveLeaf } from './move-leaf';

export function planRewind(
  store: Store,
  { sessionId, entryId, keepSummary }: PlanRewindRequest,
): Promise<PlanRewindResponse> {
  return changeSession(store, sessionId, async (change) => {
    const { session, stored } = change;
    checkIdle(session, 'rewind');
    const { leafId, message } = await landingOfRewind(change, entryId);
    // Where the leaf lands before the entry, what that entry did is undone too.
    const files = await readFileTrails(change.sql, sessionId, leafId === entryId ? entryId : entryId - 1);
    if (files.length > LIMITS.filesPerRewind) {
      const problem = `${files.length} files have changed since then, and a rewind takes up to ${LIMITS.filesPerRewind}. Go back in steps.`;
      throw new CoppiceError(ProblemCode.LIMIT_EXCEEDED, problem);
    }
    const move = keepSummary ? await stayOnSummary(change, leafId) : { leafId, fromId: session.leafId };
    return { session, ...move, message, files, lastEntryId: stored.lastEntryId };
  });
}

export function recordRewind(store: Store, request: RecordRewindRequest): Promise<RecordRewindResponse> {
  return changeSession(store, request.sessionId, async (change) => {
    checkIdle(change.session, 'rewind');
    if (change.stored.lastEntryId !== request.lastEntryId)
      throw new CoppiceError(
        ProblemCode.CONFLICT,
        'The session changed meanwhile, and no file did. Try again.',
      );
    await moveLeaf(change, request.leafId, request.fileChanges, request.fromId);
    return { session: change.session, entryId: change.entries[0]?.id ?? 0 };
  });
}

/** The leaf stays on the summary, and an undo returns to the branch that it tells of. */
async function stayOnSummary(
  { sql, session, stored }: SessionChange,
  parentId: number,
): Promise<{ leafId: number; fromId: number }> {
  const { leafId } = session;
  const leaf = leafId === 0 ? undefined : await readVisible(sql, session.id, leafId);
  const kind = leaf?.body?.kind;
  if (kind?.$case !== 'branchSummary' || leaf?.parentId !== parentId)
    throw new CoppiceError(ProblemCode.CONFLICT, "The conversation isn't on a summary at that entry.");
  // Only the first rewind after the summary answers for its move, so a repeat records nothing.
  return { leafId, fromId: leafId === stored.lastEntryId ? kind.branchSummary.fromId : leafId };
}
