import { type Entry, required } from '@coppice/protocol';
import { referredIdOf } from '@coppice/thread';
import type { Sql } from '../database/sql';
import { type EntryRow, toEntry } from '../entries/read';

/** The entries that decide what an exclusion does to the context: see `EntrySource`. */
export async function readBearing(sql: Sql, sessionId: string, exclusion: Entry): Promise<Entry[]> {
  const targetId = referredIdOf(required(exclusion.body, "the entry's body")) ?? 0;
  const rows = await sql<EntryRow[]>`
    with spans as (
      select * from path_spans(${sessionId}, ${exclusion.parentId}, 0)
    ), reply as (
      select coalesce(max(id), ${targetId}) as reply_id from spans, lateral (
        select id from entries
        where owner_id = spans.owner_id and id between first_id and least(last_id, ${targetId})
          and kind = 'assistantMessage'
        order by id desc limit 1
      ) as found
    ), since as (
      select found.*, count(*) filter (where kind = 'assistantMessage') over (order by id) as replies
      from reply, spans, lateral (
        select id, parent_id, created_at, run_id, kind, body from entries
        where owner_id = spans.owner_id and id between greatest(first_id, reply_id) and last_id offset 0
      ) as found
    )
    select id, parent_id, created_at, run_id, body from since, reply
    where id in (reply_id, ${targetId}) or kind = 'exclusion' or (kind = 'toolResult' and replies = 1)
    order by id`;
  return rows.map(toEntry);
}
