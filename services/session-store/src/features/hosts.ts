// The names of personal hosts: who has each, and what it last said that it allows.
import {
  CoppiceError,
  type Host,
  HostTerms,
  isOwner,
  LIMITS,
  type ListHostsRequest,
  type ListHostsResponse,
  OWNER_TOKEN_NAME,
  ProblemCode,
  type ReadHostRequest,
  type RemoveHostRequest,
  type SaveHostRequest,
} from '@coppice/protocol';
import { checkServed } from '@coppice/thread';
import type { Store } from '../change/store';
import { violatedConstraint } from '../database/errors';
import { nameAfter, nextCursorOf, pageLimit } from '../database/paging';
import { findHost, type HostRow, noSuchHost, toHost } from '../rows/hosts';

export async function saveHost(store: Store, { name, version, terms }: SaveHostRequest): Promise<void> {
  const { sql, caller } = store;
  const tokenName = isOwner(caller) ? null : caller.tokenName;
  if (!(await findHost(sql, name))) await checkNameIsFree(store, name);
  const { count } = await sql`
    insert into hosts (name, owner, token_name, version, terms)
    values (${name}, ${caller.person}, ${tokenName}, ${version}, ${terms ? HostTerms.encode(terms).finish() : null})
    on conflict (name) do update
    set token_name = excluded.token_name, version = excluded.version, seen_at = now(),
        terms = coalesce(excluded.terms, hosts.terms)
    where hosts.owner = excluded.owner and (hosts.token_name is null or hosts.token_name = excluded.token_name)`.catch(
    explainRevocation,
  );
  if (count === 0) throw nameTaken(name);
}

/** A gateway also saves a host as its link ends, and revoking its token is one way to end that. */
function explainRevocation(error: unknown): never {
  if (violatedConstraint(error) !== 'hosts_token_name_fkey') throw error;
  throw new CoppiceError(ProblemCode.UNAUTHENTICATED, 'This token has been revoked.');
}

/** Whoever takes a name gets the calls of its sessions, which outlive a removal and come back with a backup. */
async function checkNameIsFree({ sql, caller }: Store, name: string): Promise<void> {
  const [row] = await sql<{ is_theirs: boolean | null; hosts: number }[]>`
    select bool_or(created_by = ${caller.person}) as is_theirs,
      (select count(*) from hosts where token_name = ${caller.tokenName}) as hosts
    from sessions where host = ${name} and host <> '' and deleted_at is null`;
  if (row?.is_theirs === false && !isOwner(caller)) throw nameTaken(name);
  if ((row?.hosts ?? 0) >= LIMITS.hostsPerToken)
    throw new CoppiceError(
      ProblemCode.LIMIT_EXCEEDED,
      `A token can have up to ${LIMITS.hostsPerToken} hosts. \`coppice host remove NAME\` forgets one.`,
    );
}

function nameTaken(name: string): CoppiceError {
  return new CoppiceError(
    ProblemCode.FORBIDDEN,
    `The host name ${name} belongs to another token. Choose another.`,
  );
}

export async function readHost({ sql, caller }: Store, { name }: ReadHostRequest): Promise<Host> {
  const host = await findHost(sql, name);
  if (!host) throw noSuchHost(name);
  checkServed(host, caller.person);
  return host;
}

export async function listHosts({ sql }: Store, request: ListHostsRequest): Promise<ListHostsResponse> {
  const limit = pageLimit(request.limit, 200);
  const after = nameAfter(request.cursor);
  const rows = await sql<
    HostRow[]
  >`select * from hosts where name > ${after} order by name limit ${limit + 1}`;
  const hosts = rows.slice(0, limit).map((row) => {
    const isRevoked = row.token_name === null && row.owner !== OWNER_TOKEN_NAME;
    return { ...toHost(row), problem: isRevoked ? 'Its token has been revoked.' : '' };
  });
  return { hosts, nextCursor: nextCursorOf(rows, limit, ({ name }) => name) };
}

export async function removeHost({ sql, caller }: Store, { host: name }: RemoveHostRequest): Promise<void> {
  const host = await findHost(sql, name);
  if (!host) throw noSuchHost(name);
  if (host.owner !== caller.person && !isOwner(caller))
    throw new CoppiceError(
      ProblemCode.FORBIDDEN,
      `The host ${name} is ${host.owner}'s, so ${caller.person} can't remove it.`,
    );
  await sql`delete from hosts where name = ${name} and owner = ${host.owner}`;
}
