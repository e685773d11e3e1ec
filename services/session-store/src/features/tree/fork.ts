import {
  checkProfileAccess,
  CoppiceError,
  type ForkSessionRequest,
  type ForkSessionResponse,
  type ListForksRequest,
  type ListForksResponse,
  mayUseProfile,
  ProblemCode,
  required,
  type Session,
  SessionKind,
  SessionStatus,
  StoredSession,
  type UserMessage,
} from '@coppice/protocol';
import { personalHost } from '@coppice/thread';
import { changeSession } from '../../change/change-session';
import type { SessionChange } from '../../change/session-change';
import type { Store } from '../../change/store';
import { idAfter, nextCursorOf, pageLimit } from '../../database/paging';
import { positionAt } from '../../rows/paths';
import { findSessionRow, readSession, type SessionRow } from '../../rows/sessions';
import { findForkCut } from '../../turn/leaf';

export async function forkSession(store: Store, request: ForkSessionRequest): Promise<ForkSessionResponse> {
  const { sessionId: sourceId, forkId } = request;
  let message: UserMessage | undefined;

  const read = async (): Promise<SessionRow> => {
    const source = (await readSession(store, sourceId)).stored;
    const cut = await findForkCut(store.sql, source, request.scope);
    message = cut.message;
    const earlier = await findSessionRow(store, forkId);
    return earlier ?? { stored: await forkOf(store, source, cut.tipId, request), revision: 0, overdueMs: 0 };
  };
  const decide = (change: SessionChange): ForkSessionResponse => {
    const { session, stored, basis } = change;
    if (session.parentId !== sourceId)
      throw new CoppiceError(ProblemCode.CONFLICT, `The id ${forkId} is another session's. Use a new one.`);
    if (basis.revision === 0) inheritRanges(change, sourceId);
    return { session, message, sourceRunId: stored.sourceRunId, interruptProblem: undefined, notRewound: [] };
  };
  return changeSession(store, forkId, decide, read);
}

async function forkOf(
  { sql, caller }: Store,
  source: StoredSession,
  tipId: number | undefined,
  request: ForkSessionRequest,
): Promise<StoredSession> {
  const original = required(source.session, 'the session');
  const profile = request.profile || original.profile;
  checkProfileAccess(caller, profile);
  const { leafId, place, selection, checklist } = await positionAt(sql, source, tipId ?? original.leafId);
  const isAtEnd = tipId === undefined || tipId === source.lastEntryId;
  const hasSameChanges = isAtEnd && (!request.placement || original.worktree !== undefined);
  const now = new Date();
  return StoredSession.create({
    lastEntryId: source.lastEntryId,
    firstOwnEntryId: source.lastEntryId + 1,
    tipId: tipId ?? source.tipId,
    horizonId: tipId === undefined ? source.horizonId : source.lastEntryId,
    leaf: place,
    firstLeafId: leafId,
    seed: source.seed,
    pendingNotes: tipId === undefined || tipId === original.leafId ? source.pendingNotes : [],
    roleInstructions: source.roleInstructions,
    sourceRunId: original.activeRun?.id,
    temporary: request.side && request.temporary,
    session: {
      id: request.forkId,
      parentId: original.id,
      profile,
      host: request.host ? personalHost(request.host) : original.host,
      createdBy: caller.person,
      ...placementOf(source, request),
      changeSize: hasSameChanges ? original.changeSize : undefined,
      title: request.title || original.title,
      kind: request.side ? SessionKind.SIDE : SessionKind.CHAT,
      role: original.role,
      goal: original.goal,
      branch: place.branch,
      status: SessionStatus.IDLE,
      leafId,
      selection,
      checklist,
      approvalMode: request.approvalMode || original.approvalMode,
      queueModes: request.queueModes ?? original.queueModes,
      counts: tipId === undefined ? original.counts : (place.counts ?? {}),
      usage: {},
      createdAt: now,
      updatedAt: now,
    },
  });
}

/** Its worktree's work begins with the fork, unless it takes over the unlanded work of the source's. */
function placementOf(
  { session, lastEntryId }: StoredSession,
  { cwd, host, placement }: ForkSessionRequest,
): Partial<Session> {
  const source = required(session, 'the session');
  if (placement) {
    const startEntryId = source.worktree?.startEntryId ?? lastEntryId;
    return { ...placement, worktree: { ...required(placement.worktree, 'the worktree'), startEntryId } };
  }
  if (cwd && (cwd !== source.cwd || (host && personalHost(host) !== source.host))) return { cwd };
  return { cwd: source.cwd, project: source.project, worktree: source.worktree };
}

/** Copies no entry: it writes one range for each ancestor that has entries. */
function inheritRanges(change: SessionChange, sourceId: string): void {
  const { sql, session, stored } = change;
  change.write(
    // Holds off the source's delete until the commit. If that came first, this fails the fork.
    sql`
      update entry_ranges
      set owner_id = (select ${session.id}::uuid from sessions where id = ${sourceId} and deleted_at is null for share)
      where session_id = ${session.id}`,
    sql`
      insert into entry_ranges (session_id, first_id, owner_id)
      select ${session.id}, first_id, owner_id from entry_ranges
      where session_id = ${sourceId} and first_id <= ${stored.lastEntryId}`,
  );
}

export async function listForks(store: Store, request: ListForksRequest): Promise<ListForksResponse> {
  const { sql, caller } = store;
  const { sessionId } = request;
  await readSession(store, sessionId);
  const limit = pageLimit(request.limit, 200);
  // A fork holds its source's own range or, if that was still empty, the one before it.
  const rows = await sql<{ id: string; record: Uint8Array }[]>`
    select id, record from sessions
    where id > ${idAfter(request.cursor)} and deleted_at is null and id in (
      select session_id from entry_ranges
      where owner_id in (select owner_id from entry_ranges where session_id = ${sessionId} order by first_id desc limit 2)
    )
    order by id limit ${limit + 1}`;
  const forks = rows.slice(0, limit).flatMap(({ record }) => {
    const { session, firstLeafId } = StoredSession.decode(record);
    const isFork = session?.parentId === sessionId && session.kind === SessionKind.CHAT;
    return isFork && mayUseProfile(caller, session.profile) ? { session, entryId: firstLeafId } : [];
  });
  return { forks, nextCursor: nextCursorOf(rows, limit, ({ id }) => id) };
}
