// Named tokens, and the invitations that make them.
import { randomBytes } from 'node:crypto';
import { tokenRevocations } from '@coppice/bus';
import {
  CoppiceError,
  type CreateTokenRequest,
  type CreateTokenResponse,
  type FindRevokedRequest,
  type FindTokenRequest,
  type Invitation,
  type ListTokensRequest,
  type ListTokensResponse,
  NAMED_TOKEN_PREFIX,
  ProblemCode,
  required,
  type RevokeTokenRequest,
  type RevokeTokenResponse,
  type SaveInvitationRequest,
  Token,
  type UpdateTokenRequest,
  type UseInvitationRequest,
} from '@coppice/protocol';
import { hashSecret } from '@coppice/runtime';
import type { Store } from '../change/store';
import { nameAfter, nextCursorOf, pageLimit } from '../database/paging';
import { type Sql, type Statement } from '../database/sql';

export async function createToken({ sql }: Store, request: CreateTokenRequest): Promise<CreateTokenResponse> {
  const { name } = request;
  const secret = NAMED_TOKEN_PREFIX + randomBytes(32).toString('hex');
  const [row] = await sql<TokenRow[]>`
    insert into tokens ${tokenColumns(sql)} select ${tokenValues(sql, { ...request, person: name }, hashSecret(secret))}
    on conflict (name) do nothing returning *`;
  if (row) return { token: toToken(row), secret };
  throw new CoppiceError(
    ProblemCode.CONFLICT,
    `There is a token "${name}" already. Choose another name, or first run \`coppice token revoke ${name}\`.`,
  );
}

export async function findToken({ sql }: Store, { sha256 }: FindTokenRequest): Promise<Token | undefined> {
  const [row] = await sql<TokenRow[]>`select * from tokens where sha256 = ${sha256}`;
  return row && toToken(row);
}

export async function findRevoked({ sql }: Store, { sha256s }: FindRevokedRequest): Promise<string[]> {
  const rows = await sql<{ sha256: string }[]>`
    select unnest(${sha256s}::text[]) as sha256 except select sha256 from tokens`;
  return rows.map(({ sha256 }) => sha256);
}

export async function updateToken({ sql }: Store, request: UpdateTokenRequest): Promise<Token> {
  const [row] = await sql<TokenRow[]>`
    update tokens
    set barred_from_server = coalesce(${request.barredFromServer ?? null}::boolean, barred_from_server),
        may_configure = coalesce(${request.mayConfigure ?? null}::boolean, may_configure)
    where name = ${request.name} returning *`;
  if (!row) throw noSuchToken(request.name);
  return toToken(row);
}

export async function listTokens({ sql }: Store, request: ListTokensRequest): Promise<ListTokensResponse> {
  const limit = pageLimit(request.limit, 200);
  const after = nameAfter(request.cursor);
  const rows = await sql<
    TokenRow[]
  >`select * from tokens where name > ${after} order by name limit ${limit + 1}`;
  const unused = await sql<InvitationRow[]>`
    select * from invitations where ${after === ''} and token_sha256 is null and expires_at > now()
    order by expires_at limit ${limit}`;
  return {
    tokens: rows.slice(0, limit).map(toToken),
    nextCursor: nextCursorOf(rows, limit, ({ name }) => name),
    invitations: unused.map(toInvitation),
  };
}

export async function revokeToken(
  { sql, bus }: Store,
  { name }: RevokeTokenRequest,
): Promise<RevokeTokenResponse> {
  const [row] = await sql<(TokenRow & { schedules: string[] })[]>`
    delete from tokens where name = ${name}
    returning *, array(select profile || '/' || name from schedules where token_name = ${name} order by 1) as schedules`;
  const [withdrawn] = await sql<InvitationRow[]>`
    delete from invitations where person = ${name} and token_sha256 is null returning *`;
  if (!row && withdrawn) return { token: toInvitation(withdrawn).token, stoppedSchedules: [] };
  if (!row) throw noSuchToken(name);
  bus.publish(tokenRevocations, { sha256: row.sha256 });
  return { token: toToken(row), stoppedSchedules: row.schedules };
}

function noSuchToken(name: string): CoppiceError {
  const message = `There is no token "${name}". \`coppice token list\` shows those there are.`;
  return new CoppiceError(ProblemCode.NOT_FOUND, message);
}

export interface TokenRow {
  readonly name: string;
  readonly person: string;
  readonly sha256: string;
  readonly profiles: string[];
  readonly read_only: boolean;
  readonly barred_from_server: boolean;
  readonly may_configure: boolean;
  readonly created_at: Date;
}

export function toToken(row: TokenRow): Token {
  return {
    name: row.name,
    person: row.person,
    profiles: row.profiles,
    readOnly: row.read_only,
    barredFromServer: row.barred_from_server,
    mayConfigure: row.may_configure,
    createdAt: row.created_at,
  };
}

function tokenColumns(sql: Sql): Statement {
  return sql`(name, person, sha256, profiles, read_only, barred_from_server, may_configure)`;
}

function tokenValues(sql: Sql, token: Omit<Token, 'createdAt'>, sha256: string): Statement {
  return sql`
    ${token.name}, ${token.person}, ${sha256}, ${token.profiles}::text[], ${token.readOnly}::boolean,
    ${token.barredFromServer}::boolean, ${token.mayConfigure}::boolean`;
}

interface InvitationRow {
  readonly token: Uint8Array;
  readonly expires_at: Date;
  readonly token_sha256: string | null;
}

function toInvitation({ token, expires_at: expiresAt }: InvitationRow): Invitation {
  return { token: Token.decode(token), expiresAt };
}

export async function saveInvitation({ sql }: Store, request: SaveInvitationRequest): Promise<Invitation> {
  const token = required(request.token, 'the token');
  await sql`delete from invitations where expires_at < now()`;
  const [row] = await sql<InvitationRow[]>`
    insert into invitations (sha256, person, token, expires_at)
    values (
      ${request.sha256}, ${token.person}, ${Token.encode(token).finish()},
      now() + make_interval(secs => ${request.lifetimeSeconds})
    )
    returning *`;
  return toInvitation(required(row, 'the invitation'));
}

export async function useInvitation(
  { sql }: Store,
  { sha256, tokenSha256 }: UseInvitationRequest,
): Promise<Token | undefined> {
  const refusal = (reason: string): CoppiceError =>
    new CoppiceError(
      ProblemCode.UNAUTHENTICATED,
      `That invitation ${reason}. Ask the server's owner for another.`,
    );
  const [row] = await sql<
    InvitationRow[]
  >`select * from invitations where sha256 = ${sha256} and expires_at > now()`;
  if (!row) throw refusal('has expired, or was withdrawn');
  if (tokenSha256 === '') return undefined;

  const wanted = Token.decode(row.token);
  const name = await findFreeName(sql, wanted.person);
  await sql`
    with used as (
      update invitations set token_sha256 = ${tokenSha256} where sha256 = ${sha256} and token_sha256 is null returning 1
    )
    insert into tokens ${tokenColumns(sql)} select ${tokenValues(sql, { ...wanted, name }, tokenSha256)} from used`;
  const [made] = await sql<TokenRow[]>`
    select tokens.* from invitations join tokens on tokens.sha256 = token_sha256
    where invitations.sha256 = ${sha256} and token_sha256 = ${tokenSha256}`;
  if (!made) throw refusal('has been used');
  return toToken(made);
}

/** A person's second machine gets the token `NAME-2`. */
async function findFreeName(sql: Sql, person: string): Promise<string> {
  const rows = await sql<{ name: string }[]>`select name from tokens where starts_with(name, ${person})`;
  const taken = new Set(rows.map(({ name }) => name));
  let name = person;
  for (let number = 2; taken.has(name); number++) name = `${person}-${number}`;
  return name;
}
