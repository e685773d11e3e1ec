import {
  checkProfileAccess,
  enumName,
  type ListSessionsRequest,
  type ListSessionsResponse,
  SessionKind,
} from '@coppice/protocol';
import type { Sql, Statement } from '../database/sql';
import { decodeCursor, encodeCursor, pageLimit } from '../paging';
import type { Store } from '../store';
import { toSession } from './read';

const CURSOR_SHAPE = /^\d{1,14} [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** A session's place in a list, which has the most recently active first. */
export interface Activity {
  readonly id: string;
  readonly updated_at: Date;
}

export interface Listing {
  readonly profile: string;
  readonly cwd: string;
  readonly kinds: string[];
  /** Which of the two states to take: either, or both. */
  readonly archived: boolean[];
  readonly before: Activity | undefined;
}

export async function listSessions(
  { sql, caller }: Store,
  request: ListSessionsRequest,
): Promise<ListSessionsResponse> {
  checkProfileAccess(caller, request.profile);
  const limit = pageLimit(request.limit, 50);
  const listing = { ...listingOf(request, [SessionKind.CHAT]), archived: [request.archived] };
  const rows = await readListed(sql, listing, limit + 1);
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { sessions: rows.slice(0, limit).map(toSession), nextCursor: last ? cursorAt(last) : '' };
}

export function listingOf(
  { profile, cwd, kinds, cursor }: Omit<ListSessionsRequest, 'archived'>,
  usualKinds: SessionKind[],
): Listing {
  const [beforeMs, id] = cursor ? decodeCursor(cursor, CURSOR_SHAPE) : [];
  return {
    profile,
    cwd,
    kinds: [...new Set(kinds.length > 0 ? kinds : usualKinds)].map((kind) => enumName(SessionKind, kind)),
    archived: [false, true],
    before: id ? { id, updated_at: new Date(Number(beforeMs)) } : undefined,
  };
}

export function cursorAt({ id, updated_at }: Activity): string {
  return encodeCursor(updated_at.getTime(), id);
}

/** A kind and a state at a time, so that each is one ordered index scan that stops at the limit. */
export function readListed(
  sql: Sql,
  listing: Listing,
  limit: number,
): Promise<(Activity & { record: Uint8Array })[]> {
  return sql<(Activity & { record: Uint8Array })[]>`
    select page.* from unnest(${listing.kinds}::text[]) as wanted (kind),
      unnest(${listing.archived.map(Number)}::integer[]) as state, lateral (
      select id, updated_at, record from sessions
      where kind = wanted.kind and archived = state::boolean and ${isListed(sql, listing)}
      order by updated_at desc, id desc limit ${limit}
    ) as page
    order by updated_at desc, id desc limit ${limit}`;
}

/** A condition on `sessions`, of any kind, archived or not. */
export function isListed(sql: Sql, { profile, cwd, before }: Listing): Statement {
  return sql`
    profile = ${profile} and deleted_at is null
    ${cwd ? sql`and hashtext(cwd) = hashtext(${cwd}) and cwd = ${cwd}` : sql``}
    ${before ? sql`and (updated_at, id) < (${before.updated_at}, ${before.id})` : sql``}`;
}
