import type { FindTokenRequest, ListTokensRequest, ListTokensResponse, Token } from '@coppice/protocol';
import { decodeCursor, encodeCursor, pageLimit } from '../paging';
import type { Store } from '../store';
import { type TokenRow, toToken } from './rows';

const CURSOR_SHAPE = /^[\w-]{1,64}$/;

export async function findToken({ sql }: Store, { sha256 }: FindTokenRequest): Promise<Token | undefined> {
  const [row] = await sql<TokenRow[]>`select * from tokens where sha256 = ${sha256}`;
  return row && toToken(row);
}

export async function listTokens({ sql }: Store, request: ListTokensRequest): Promise<ListTokensResponse> {
  const limit = pageLimit(request.limit, 200);
  const [after = ''] = request.cursor ? decodeCursor(request.cursor, CURSOR_SHAPE) : [];
  const rows = await sql<
    TokenRow[]
  >`select * from tokens where name > ${after} order by name limit ${limit + 1}`;
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { tokens: rows.slice(0, limit).map(toToken), nextCursor: last ? encodeCursor(last.name) : '' };
}
