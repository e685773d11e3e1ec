import { type Entry, EntryBody, EntryPlace, required } from '@coppice/protocol';
import { blobsOfEntry } from '@coppice/thread';
import type { Sql, Statement } from '../database/sql';
import type { PlacedEntry } from './place';

export function insertEntries(sql: Sql, ownerId: string, entries: readonly PlacedEntry[]): Statement[] {
  const column = <Value>(valueOf: (entry: PlacedEntry) => Value): Value[] => entries.map(valueOf);
  return [
    sql`
      insert into entries (owner_id, id, parent_id, segment_id, created_at, run_id, kind, labelled_id, place, body)
      select ${ownerId}::uuid, * from unnest(
        ${column(({ id }) => id)}::bigint[],
        ${column(({ parentId }) => parentId)}::bigint[],
        ${column(({ place }) => place.segmentId)}::bigint[],
        ${column(({ createdAt }) => required(createdAt, 'createdAt'))}::timestamptz[],
        ${column(({ runId }) => runId || null)}::uuid[],
        ${column(({ body }) => required(body?.kind, "the entry's kind").$case)}::text[],
        ${column(({ body }) => (body?.kind?.$case === 'label' ? body.kind.label.targetId : null))}::bigint[],
        ${column(({ place }) => EntryPlace.encode(place).finish())}::bytea[],
        ${column((entry) => EntryBody.encode(bodyOf(entry)).finish())}::bytea[]
      )`,
    ...insertBlobReferences(sql, ownerId, entries),
  ];
}

/** Only for entries that no session sees. */
export function deleteEntries(sql: Sql, ownerId: string, firstId: number, lastId: number): Statement[] {
  return [
    sql`delete from blob_references where session_id = ${ownerId} and entry_id between ${firstId} and ${lastId}`,
    sql`delete from entries where owner_id = ${ownerId} and id between ${firstId} and ${lastId}`,
  ];
}

function insertBlobReferences(sql: Sql, ownerId: string, entries: readonly Entry[]): Statement[] {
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
