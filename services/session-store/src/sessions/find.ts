import {
  checkProfileAccess,
  CoppiceError,
  type FindSessionRequest,
  ProblemCode,
  type Session,
} from '@coppice/protocol';
import type { Store } from '../store';
import { noSuchSession, toSession } from './read';

const MAX_CANDIDATES = 10;
const LOWEST_ID = '00000000-0000-0000-0000-000000000000';
const HIGHEST_ID = 'ffffffff-ffff-ffff-ffff-ffffffffffff';

export async function findSession(
  { sql, caller }: Store,
  { idPrefix, profile }: FindSessionRequest,
): Promise<Session> {
  const prefix = idPrefix.trim().toLowerCase();
  const lowest = prefix + LOWEST_ID.slice(prefix.length);
  if (prefix === '' || lowest.replace(/[0-9a-f]/g, '0') !== LOWEST_ID)
    throw noSuchSession(JSON.stringify(idPrefix.slice(0, 80)));

  if (profile) checkProfileAccess(caller, profile);
  const matchIn = (profiles: string[]): Promise<{ record: Uint8Array }[]> => sql<{ record: Uint8Array }[]>`
    select record from sessions
    where id between ${lowest} and ${prefix + HIGHEST_ID.slice(prefix.length)}
      and deleted_at is null and (${profiles.length === 0} or profile = any(${profiles}::text[]))
    order by id limit ${MAX_CANDIDATES + 1}`;

  const rows = await matchIn(profile ? [profile] : caller.profiles);
  const [only, ...others] = rows.map(toSession);
  const [elsewhere] = !only && profile ? await matchIn(caller.profiles) : [];
  if (elsewhere) throw ownedElsewhere(toSession(elsewhere), profile);
  if (!only) throw noSuchSession(profile ? `${prefix} in the profile "${profile}"` : prefix);
  if (others.length === 0) return only;

  const lines = [only, ...others]
    .slice(0, MAX_CANDIDATES)
    .map((session) => `  ${session.id}  ${session.profile}  ${session.title}`);
  if (rows.length > MAX_CANDIDATES) lines.push('  and more');
  throw new CoppiceError(
    ProblemCode.AMBIGUOUS,
    `Several sessions begin with ${prefix}. Give more of the id:\n${lines.join('\n')}`,
  );
}

function ownedElsewhere({ id, profile: owner }: Session, profile: string): CoppiceError {
  return new CoppiceError(
    ProblemCode.NOT_FOUND,
    `The session ${id} belongs to the profile "${owner}", not to "${profile}". Use --profile ${owner}.`,
  );
}
