import {
  checkProfileAccess,
  enumName,
  type ListSessionsRequest,
  type ListSessionsResponse,
  SessionKind,
} from '@coppice/protocol';
import { decodeCursor, encodeCursor, pageLimit } from '../paging';
import type { Store } from '../store';
import { toSession } from './read';

const CURSOR_SHAPE = /^\d{1,14} [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export async function listSessions(
  { sql, caller }: Store,
  request: ListSessionsRequest,
): Promise<ListSessionsResponse> {
  const { profile, cwd } = request;
  checkProfileAccess(caller, profile);
  const limit = pageLimit(request.limit, 50);
  const kinds = [...new Set(request.kinds.length > 0 ? request.kinds : [SessionKind.CHAT])];
  const [beforeMs, beforeId] = request.cursor ? decodeCursor(request.cursor, CURSOR_SHAPE) : [];

  // A kind at a time, so that each is one ordered index scan that stops at the limit.
  const rows = await sql<{ id: string; updated_at: Date; record: Uint8Array }[]>`
    select page.* from unnest(${kinds.map((kind) => enumName(SessionKind, kind))}::text[]) as wanted (kind), lateral (
      select id, updated_at, record from sessions
      where profile = ${profile} and kind = wanted.kind and deleted_at is null
        ${cwd ? sql`and hashtext(cwd) = hashtext(${cwd}) and cwd = ${cwd}` : sql``}
        ${beforeId ? sql`and (updated_at, id) < (${new Date(Number(beforeMs))}, ${beforeId})` : sql``}
      order by updated_at desc, id desc limit ${limit + 1}
    ) as page
    order by updated_at desc, id desc limit ${limit + 1}`;

  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    sessions: rows.slice(0, limit).map(toSession),
    nextCursor: last ? encodeCursor(last.updated_at.getTime(), last.id) : '',
  };
}
