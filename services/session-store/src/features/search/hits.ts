import { type Entry, EntryBody, MatchSource, type SearchHit } from '@coppice/protocol';
import { kindName } from '@coppice/thread';
import type { Sql, Statement } from '../../database/sql';
import { piecesOf } from './entry-text';
import { snippetOf } from './snippet';
import type { Query } from './terms';

export const NO_BOUND = Number.MAX_SAFE_INTEGER;

/** A larger body is read by itself, so that a page of huge entries is never in memory at once. */
const MAX_INLINE_BYTES = 64 * 1024;

export interface MatchRow {
  readonly entry_id: number;
  readonly owner_id: string;
  readonly text_id: number;
  readonly piece: number;
  readonly created_at: Date;
  readonly body: Uint8Array | null;
}

/** Narrows a search to some of the entries on the path to one. Labels are on no path. */
export interface PathScope {
  readonly endId: number;
  includes(entry: Pick<Entry, 'id' | 'body'>): Promise<boolean>;
}

/** Selects the newest MatchRows of a session: one an entry, and its label before its text. */
export function newestMatches(
  sql: Sql,
  viewer: Statement,
  { hashes }: Query,
  beforeId: number,
  limit: number,
  pathEndId = 0,
): Statement {
  const asked = (): Statement => sql`${viewer}, ${hashes}::text::integer[], ${beforeId}, ${limit}`;
  return sql`
    select entry_id, owner_id, id as text_id, piece, created_at, body
    from (
      select distinct on (entry_id) *
      from (
        select * from matching_entries(${asked()}, ${pathEndId})
        union all
        select * from matching_in_blocks(${asked()}, ${pathEndId})
        union all
        select * from matching_labels(${asked()}) where ${pathEndId === 0}
      ) as either
      order by entry_id desc, id desc limit ${limit}
    ) as newest, lateral (
      select created_at, case when octet_length(body) <= ${MAX_INLINE_BYTES} then body end as body
      from entries where owner_id = newest.owner_id and id = newest.id limit 1
    ) as entry
    order by entry_id desc`;
}

/** Nothing where the text lacks a word, and only its hash matched. */
export async function hitOf(
  sql: Sql,
  row: MatchRow,
  query: Query,
  scope?: PathScope,
): Promise<SearchHit | undefined> {
  const body = EntryBody.decode(row.body ?? (await readBody(sql, row)));
  if (scope && !(await scope.includes({ id: row.entry_id, body }))) return undefined;
  const snippet = snippetOf(piecesOf(body)[row.piece] ?? '', query);
  const source = row.entry_id === row.text_id ? MatchSource.ENTRY : MatchSource.LABEL;
  return (
    snippet && { source, snippet, entryId: row.entry_id, kind: kindName(body), createdAt: row.created_at }
  );
}

async function readBody(sql: Sql, { owner_id, text_id }: MatchRow): Promise<Uint8Array> {
  const [row] = await sql<{ body: Uint8Array }[]>`
    select body from entries where owner_id = ${owner_id} and id = ${text_id}`;
  return row?.body ?? new Uint8Array();
}

/** The newest hits among what a session sees. */
export async function readHits(
  sql: Sql,
  sessionId: string,
  query: Query,
  beforeId: number,
  limit: number,
  scope?: PathScope,
): Promise<SearchHit[]> {
  const hits: SearchHit[] = [];
  while (hits.length < limit) {
    const room = limit - hits.length;
    const rows = await sql<
      MatchRow[]
    >`${newestMatches(sql, sql`${sessionId}::uuid`, query, beforeId, room, scope?.endId)}`;
    for (const row of rows) {
      const hit = await hitOf(sql, row, query, scope);
      if (hit) hits.push(hit);
      beforeId = row.entry_id;
    }
    if (rows.length < room) break;
  }
  return hits;
}
