import { type Entry, EntryBody, EntryPlace, required } from '@coppice/protocol';
import { blobsOfEntry } from '@coppice/thread';
import type { Sql, Statement } from '../database/sql';

export function insertEntry(sql: Sql, ownerId: string, entry: Entry, place: EntryPlace): Statement[] {
  const body = required(entry.body, "the entry's body");
  return [
    sql`
      insert into entries (owner_id, id, parent_id, segment_id, created_at, run_id, kind, labelled_id, place, body)
      values (
        ${ownerId}, ${entry.id}, ${entry.parentId}, ${place.segmentId}, ${required(entry.createdAt, 'createdAt')},
        ${entry.runId || null}, ${required(body.kind, "the entry's kind").$case},
        ${body.kind?.$case === 'label' ? body.kind.label.targetId : null},
        ${EntryPlace.encode(place).finish()}, ${EntryBody.encode(body).finish()}
      )`,
    ...blobsOfEntry(body).map(
      (sha256) =>
        sql`insert into blob_references (sha256, session_id, entry_id) values (${sha256}, ${ownerId}, ${entry.id})`,
    ),
  ];
}
