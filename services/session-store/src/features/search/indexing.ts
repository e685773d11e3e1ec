import { EntryBody, required } from '@coppice/protocol';
import type { FollowerTask, GiveWay, Progress } from '../../change/follower';
import type { Sql, Statement } from '../../database/sql';
import { MAX_BLOCK_ENTRIES, SearchBlock } from '../../rows/search-blocks';
import { piecesOf } from './entry-text';
import { hashesOf, packHashes } from './terms';

// An embedded database has one connection, and a turn may be waiting for it.
const ENTRIES_A_PAGE = 200;
const BYTES_A_PAGE = 128 * 1024;
/** A longer backlog is indexed in blocks. They are far cheaper to write, but a rare word is looked up in each. */
const MAX_BACKLOG_FOR_ROWS = 1000;

interface Piece {
  readonly id: number;
  readonly piece: number;
  readonly isLabel: boolean;
  readonly text: string;
}

/** An owner's entries past one id, and up to another. */
interface Stretch {
  readonly ownerId: string;
  readonly afterId: number;
  readonly lastId: number;
}

/** Indexes each entry once, for its owner. A deleted session's are indexed too, since a fork may see them. */
export function indexingTask(sql: Sql): FollowerTask {
  return {
    name: 'search',
    async step({ stored, revision, afterId }, giveWay) {
      const { id: ownerId, title } = required(stored.session, 'the session');
      const owed = { ownerId, afterId, lastId: stored.lastEntryId };
      const isLong = owed.lastId - afterId > MAX_BACKLOG_FOR_ROWS;
      const { reachedId, statements } = await (isLong
        ? indexBlock(sql, owed, giveWay)
        : indexPage(sql, owed));
      const indexTitle = sql`
        insert into search_titles (session_id, revision, terms)
        values (${ownerId}, ${revision}, ${packHashes(hashesOf(title))}::text::integer[])
        on conflict (session_id) do update set revision = excluded.revision, terms = excluded.terms
        where search_titles.revision < excluded.revision`;
      return { reachedId, statements: [...statements, indexTitle] };
    },
  };
}

/** A row for each piece. */
async function indexPage(sql: Sql, owed: Stretch): Promise<Progress> {
  const rows = await readPage(sql, owed);
  const pieces = rows.flatMap(piecesOfRow);
  // The rest of a long entry goes first, a transaction a piece.
  for (const piece of pieces) if (piece.piece > 0) await insertPieces(sql, owed.ownerId, [piece]);
  const firstPieces = pieces.filter(({ piece }) => piece === 0);
  return {
    reachedId: rows.at(-1)?.id ?? owed.lastId,
    statements: [insertPieces(sql, owed.ownerId, firstPieces)],
  };
}

/** A block takes each entry's first piece. The rest of a long entry, and labels, get rows as usual. */
async function indexBlock(sql: Sql, owed: Stretch, giveWay: GiveWay): Promise<Progress> {
  const { ownerId, afterId } = owed;
  // Blocks of one size leave no short remainder.
  const count = owed.lastId - afterId;
  const lastId = afterId + Math.ceil(count / Math.ceil(count / MAX_BLOCK_ENTRIES));
  const block = new SearchBlock(ownerId, afterId);
  let reachedId = afterId;
  while (reachedId < lastId && !block.isFull) {
    const rows = await readPage(sql, { ownerId, afterId: reachedId, lastId });
    for (const row of rows) {
      const pieces = piecesOfRow(row);
      const first = pieces[0]?.isLabel ? undefined : pieces.shift();
      block.add(row.id, hashesOf(first?.text ?? ''));
      for (const piece of pieces) await insertPieces(sql, ownerId, [piece]).then(giveWay);
    }
    reachedId = rows.at(-1)?.id ?? lastId;
    await giveWay();
  }
  await block.write(sql, reachedId, giveWay);
  return { reachedId, statements: [] };
}

interface Row {
  readonly id: number;
  readonly body: Uint8Array;
}

function piecesOfRow(row: Row): Piece[] {
  const body = EntryBody.decode(row.body);
  const isLabel = body.kind?.$case === 'label';
  return piecesOf(body).map((text, piece) => ({ id: row.id, piece, isLabel, text }));
}

function readPage(sql: Sql, { ownerId, afterId, lastId }: Stretch): Promise<Row[]> {
  return sql<Row[]>`
    select id, body from (
      select id, body, sum(octet_length(body)) over (order by id) - octet_length(body) as bytes_before
      from entries where owner_id = ${ownerId} and id > ${afterId} and id <= ${lastId}
      order by id limit ${ENTRIES_A_PAGE}
    ) as next
    where bytes_before < ${BYTES_A_PAGE} order by id`;
}

function insertPieces(sql: Sql, ownerId: string, pieces: readonly Piece[]): Statement {
  return sql`
    insert into search_pieces (owner_id, id, piece, is_label, terms)
    select ${ownerId}::uuid, id, piece, is_label::boolean, terms::integer[] from unnest(
      ${pieces.map(({ id }) => id)}::bigint[],
      ${pieces.map(({ piece }) => piece)}::integer[],
      ${pieces.map(({ isLabel }) => Number(isLabel))}::integer[],
      ${pieces.map(({ text }) => packHashes(hashesOf(text)))}::text[]
    ) as given (id, piece, is_label, terms)
    on conflict do nothing`;
}
