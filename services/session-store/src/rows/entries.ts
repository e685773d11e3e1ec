import { CoppiceError, type Entry, EntryBody, EntryPlace, ProblemCode, required } from '@coppice/protocol';
import {
  blobsOfEntry,
  branchStateAfter,
  checklistOf,
  contextStartOf,
  countEntry,
  fileChangesOf,
} from '@coppice/thread';
import { columnsOf, type Sql, type Statement } from '../database/sql';

/** The place of the id 0, which roots have as their parent. */
export const START: EntryPlace = EntryPlace.create({ counts: {} });

export interface PlacedEntry extends Entry {
  readonly place: EntryPlace;
}

/** Where a new entry stands, from where its parent does. */
export function placeOf(entry: Entry, parent: EntryPlace, firstOwnEntryId: number): EntryPlace {
  const { id, parentId } = entry;
  const body = required(entry.body, "the entry's body");
  const continuesSegment = parentId === id - 1 && parentId >= firstOwnEntryId;
  return {
    segmentId: continuesSegment ? parent.segmentId : id,
    counts: countEntry(parent.counts, body),
    selectionId: body.kind?.$case === 'selection' ? id : parent.selectionId,
    checklistId: checklistOf(body) ? id : parent.checklistId,
    branch: branchStateAfter(parent.branch, entry),
    // What has left the context never comes back on that path, so a runner may forget it.
    contextStartId: Math.max(parent.contextStartId, contextStartOf([entry])),
    unprunedStartId: body.kind?.$case === 'pruning' ? body.kind.pruning.firstKeptId : parent.unprunedStartId,
  };
}

export interface EntryRow {
  readonly id: number;
  readonly parent_id: number;
  readonly created_at: Date;
  readonly run_id: string | null;
  readonly body: Uint8Array;
}

export function toEntry(row: EntryRow): Entry {
  return {
    id: row.id,
    parentId: row.parent_id,
    createdAt: row.created_at,
    runId: row.run_id ?? '',
    body: EntryBody.decode(row.body),
  };
}

export async function readEntry(sql: Sql, sessionId: string, entryId: number): Promise<Entry | undefined> {
  const [row] = await sql<EntryRow[]>`
    select id, parent_id, created_at, run_id, body from entries
    where owner_id = entry_owner(${sessionId}, ${entryId}) and id = ${entryId}`;
  return row && toEntry(row);
}

/** An entry that a caller names. A fork of one path holds ids that it must not see. */
export async function readVisible(sql: Sql, sessionId: string, entryId: number): Promise<PlacedEntry> {
  const [row] = await sql<(EntryRow & { place: Uint8Array })[]>`
    select id, parent_id, created_at, run_id, body, place from entries
    where owner_id = entry_owner(${sessionId}, ${entryId}) and id = ${entryId} and sees_entry(${sessionId}, ${entryId})`;
  if (!row) throw noSuchEntry(entryId);
  return { ...toEntry(row), place: EntryPlace.decode(row.place) };
}

export async function checkVisible(sql: Sql, sessionId: string, entryId: number): Promise<void> {
  const rows = await sql`select where sees_entry(${sessionId}, ${entryId})`;
  if (rows.length === 0) throw noSuchEntry(entryId);
}

function noSuchEntry(entryId: number): CoppiceError {
  return new CoppiceError(
    ProblemCode.NOT_FOUND,
    `The session has no entry ${entryId}. \`coppice session tree\` shows those there are.`,
  );
}

export interface NewEntryRow {
  readonly ownerId: string;
  readonly id: number;
  readonly parentId: number;
  readonly segmentId: number;
  readonly createdAt: Date;
  readonly runId: string | null;
  readonly kind: string;
  readonly labelledId: number | null;
  readonly unrecordedChanges: number;
  readonly place: Uint8Array;
  readonly body: Uint8Array;
}

export function toEntryRow(ownerId: string, entry: PlacedEntry): NewEntryRow {
  const body = bodyOf(entry);
  const kind = required(body.kind, "the entry's kind");
  return {
    ownerId,
    id: entry.id,
    parentId: entry.parentId,
    segmentId: entry.place.segmentId,
    createdAt: required(entry.createdAt, 'createdAt'),
    runId: entry.runId || null,
    kind: kind.$case,
    labelledId: kind.$case === 'label' ? kind.label.targetId : null,
    unrecordedChanges: fileChangesOf(body).filter(({ unrecorded }) => unrecorded).length,
    place: EntryPlace.encode(entry.place).finish(),
    body: EntryBody.encode(body).finish(),
  };
}

export function insertEntries(sql: Sql, ownerId: string, entries: readonly PlacedEntry[]): Statement[] {
  const rows = entries.map((entry) => toEntryRow(ownerId, entry));
  return [insertEntryRows(sql, rows), ...insertBlobReferences(sql, ownerId, entries)];
}

export function insertEntryRows(sql: Sql, rows: readonly NewEntryRow[]): Statement {
  const column = columnsOf(rows);
  return sql`
    insert into entries (
      owner_id, id, parent_id, segment_id, created_at, run_id, kind, labelled_id, has_unrecorded_change, place, body
    )
    select * from unnest(
      ${column('ownerId')}::uuid[], ${column('id')}::bigint[], ${column('parentId')}::bigint[], ${column('segmentId')}::bigint[],
      ${column('createdAt')}::timestamptz[], ${column('runId')}::uuid[], ${column('kind')}::text[], ${column('labelledId')}::bigint[],
      ${column('unrecordedChanges')}::integer[]::boolean[], ${column('place')}::bytea[], ${column('body')}::bytea[]
    )`;
}

/** Only for entries that no session sees. */
export function deleteEntries(sql: Sql, ownerId: string, firstId: number, lastId: number): Statement[] {
  return [
    sql`delete from blob_references where session_id = ${ownerId} and entry_id between ${firstId} and ${lastId}`,
    sql`delete from entries where owner_id = ${ownerId} and id between ${firstId} and ${lastId}`,
  ];
}

export function insertBlobReferences(sql: Sql, ownerId: string, entries: readonly Entry[]): Statement[] {
  const references = entries.flatMap((entry) =>
    blobsOfEntry(bodyOf(entry)).map((hash) => ({ hash, id: entry.id })),
  );
  if (references.length === 0) return [];
  return [
    sql`
      insert into blob_references (session_id, sha256, entry_id)
      select ${ownerId}::uuid, *
      from unnest(${references.map(({ hash }) => hash)}::text[], ${references.map(({ id }) => id)}::bigint[])`,
  ];
}

function bodyOf({ body }: Entry): EntryBody {
  return required(body, "the entry's body");
}
