// What a session has done to files, for a review.
import { knownSecrets } from '@coppice/profile';
import {
  type ChangedTurn,
  type FileChange,
  type FileDiff,
  type GetChangesRequest,
  type GetChangesResponse,
  type ListChangedTurnsRequest,
  required,
  type Session,
} from '@coppice/protocol';
import { blobBatches, extendChanges, titleOf, totalBytes } from '@coppice/thread';
import { changedFiles, describeFile, Masker, versionsToRead } from '@coppice/tools';
import type { Store } from '../change/store';
import { decodeCursor, encodeCursor, PAGE_BYTES, pageLimit } from '../database/paging';
import type { Sql } from '../database/sql';
import { readBlobs } from '../rows/blobs';
import { checkVisible, readEntry } from '../rows/entries';
import { readChanges, readChangingEntries } from '../rows/file-trails';
import { readSession } from '../rows/sessions';

const MAX_TURNS = 200;
/** Diffs take the store's only thread, so a page ends after this long. */
const PAGE_MS = 500;

type Changes = Map<string, readonly FileChange[]>;

export async function getChanges(store: Store, request: GetChangesRequest): Promise<GetChangesResponse> {
  const { sql } = store;
  const { stored } = await readSession(store, request.sessionId);
  const session = required(stored.session, 'the session');
  // The cursor holds the last entry, so that all pages are of one state however the session goes on.
  const [lastId = stored.lastEntryId, skipped = 0] = request.cursor
    ? decodeCursor(request.cursor, /^\d{1,15} \d{1,15}$/).map(Number)
    : [];
  const { changes, startEntryId } = await (request.turnEntryId
    ? changesOfTurn(sql, session, request.turnEntryId, lastId)
    : changesOfSession(sql, session, lastId));
  const paths = new Set(request.paths);
  const all = changedFiles(changes.values()).filter(({ path }) => paths.size === 0 || paths.has(path));
  const masker = request.stat ? undefined : new Masker(await knownSecrets(store.home, [process.env]));

  const wanted = all.slice(skipped, skipped + pageLimit(request.limit, 200));
  const [batch = []] = blobBatches(wanted, (file) => totalBytes(versionsToRead(file.changes)));
  const read = await readBlobs(
    sql,
    batch.flatMap((file) => versionsToRead(file.changes)),
  );
  const files: FileDiff[] = [];
  const endsAtMs = performance.now() + PAGE_MS;
  let bytes = 0;
  for (const file of batch) {
    const described = describeFile(file, read, masker);
    files.push(described);
    bytes += described.diff.length;
    if (bytes > PAGE_BYTES || performance.now() > endsAtMs) break;
  }
  const given = skipped + files.length;
  return { files, startEntryId, nextCursor: given < all.length ? encodeCursor(lastId, given) : '' };
}

async function changesOfSession(
  sql: Sql,
  { id, worktree }: Session,
  lastId: number,
): Promise<{ changes: Changes; startEntryId: number }> {
  const afterId = worktree?.startEntryId ?? 0;
  // The entry at which a fork began may be on a branch that it doesn't see. Its first prompt stands for the same files.
  const [firstPromptId = 0] = afterId === 0 ? [] : await readTurnStarts(sql, id, afterId);
  return { changes: await readChanges(sql, id, { afterId, lastId }), startEntryId: firstPromptId };
}

async function changesOfTurn(
  sql: Sql,
  { id }: Session,
  entryId: number,
  lastId: number,
): Promise<{ changes: Changes; startEntryId: number }> {
  await checkVisible(sql, id, entryId);
  const starts = await readTurnStarts(sql, id, 0);
  const startEntryId = starts.findLast((start) => start <= entryId) ?? 0;
  const span = {
    afterId: startEntryId,
    lastId: Math.min(lastId, starts.find((start) => start > entryId) ?? lastId),
  };
  const changes: Changes = new Map();
  for await (const { body } of readChangingEntries(sql, id, span))
    if (body.kind?.$case !== 'leafMove') extendChanges(changes, body);
  return { changes, startEntryId };
}

export async function listChangedTurns(
  store: Store,
  { sessionId }: ListChangedTurnsRequest,
): Promise<ChangedTurn[]> {
  const { sql } = store;
  const afterId = (await readSession(store, sessionId)).stored.session?.worktree?.startEntryId ?? 0;
  const starts = await readTurnStarts(sql, sessionId, afterId);
  const byTurn = new Map<number, Changes>();
  let next = 0;
  for await (const { id, body } of readChangingEntries(sql, sessionId, { afterId })) {
    while ((starts[next] ?? Infinity) < id) next++;
    const start = starts[next - 1];
    if (start === undefined || body.kind?.$case === 'leafMove') continue;
    const changes = byTurn.get(start) ?? (new Map() as Changes);
    extendChanges(changes, body);
    byTurn.set(start, changes);
  }
  const counted = [...byTurn].map(([entryId, changes]) => ({
    entryId,
    files: changedFiles(changes.values()).length,
  }));
  const turns: ChangedTurn[] = [];
  for (const turn of counted
    .filter(({ files }) => files > 0)
    .slice(-MAX_TURNS)
    .reverse()) {
    const entry = await readEntry(sql, sessionId, turn.entryId);
    const kind = entry?.body?.kind;
    const prompt = kind?.$case === 'userMessage' ? titleOf(kind.userMessage) : '';
    turns.push({ ...turn, prompt, startedAt: entry?.createdAt });
  }
  return turns;
}

/** The prompts that begin turns, in order. One that steers a run is part of its turn. */
async function readTurnStarts(sql: Sql, sessionId: string, afterId: number): Promise<number[]> {
  const rows = await sql<{ id: number }[]>`
    select min(prompt.id) as id from visible_spans(${sessionId}, ${afterId}) as spans, lateral (
      select id, run_id from entries
      where owner_id = spans.owner_id and id between first_id and last_id and kind = 'userMessage'
    ) as prompt
    group by coalesce(run_id::text, prompt.id::text)
    order by 1`;
  return rows.map(({ id }) => id);
}
