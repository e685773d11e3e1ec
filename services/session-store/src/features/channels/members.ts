// The people of a channel: a stranger gets a code, and the owner accepts it.
import { randomBytes, randomInt } from 'node:crypto';
import { channelChanges } from '@coppice/bus';
import {
  type AcceptPairingRequest,
  type AcceptPairingResponse,
  type ChatMember,
  CoppiceError,
  type MeetSenderRequest,
  type MeetSenderResponse,
  NoticeState,
  OWNER_TOKEN_NAME,
  type PairedMember,
  ProblemCode,
  type RemovePairingRequest,
  required,
} from '@coppice/protocol';
import type { Store } from '../../change/store';
import type { Sql } from '../../database/sql';
import { type TokenRow, toToken } from '../tokens';

/** Characters that look alike are left out. */
const CODE_LETTERS = 'ABCDEFGHJKMNPQRSTVWXYZ23456789';
const CODE_LENGTH = 8;
const CODE_LIFETIME_HOURS = 24;
/** A limit on strangers with codes, since anyone can write to a bot. */
const MAX_WAITING = 100;
const MAX_PERSON_LENGTH = 32;

interface MemberRow {
  readonly channel_id: string;
  readonly user_id: string;
  readonly user_name: string;
  readonly chat_id: string;
  readonly code: string | null;
  readonly asked_at: Date;
  readonly person: string | null;
  readonly token_name: string | null;
  readonly notices: Uint8Array | null;
}

function toMember(row: MemberRow): ChatMember {
  return {
    userId: row.user_id,
    userName: row.user_name,
    chatId: row.chat_id,
    person: row.person ?? '',
    askedAt: row.asked_at,
    notices: row.notices ? NoticeState.decode(row.notices) : undefined,
  };
}

export async function listMembers(sql: Sql, channelId: string): Promise<ChatMember[]> {
  const rows = await sql<MemberRow[]>`
    select * from channel_members
    where channel_id = ${channelId} and (code is null or asked_at > now() - make_interval(hours => ${CODE_LIFETIME_HOURS}))
    order by asked_at`;
  return rows.map(toMember);
}

/** One person, or else all who want notices. Their token is read with them, so a revocation holds at once. */
export async function readPaired(sql: Sql, channelId: string, userId?: string): Promise<PairedMember[]> {
  const rows = await sql<(MemberRow & TokenRow)[]>`
    select tokens.*, channel_members.* from channel_members left join tokens on name = token_name
    where channel_id = ${channelId} and code is null
      and ${userId === undefined ? sql`notices is not null` : sql`user_id = ${userId}`}`;
  return rows.map((row) => ({ member: toMember(row), token: row.token_name ? toToken(row) : undefined }));
}

export async function meetSender({ sql }: Store, request: MeetSenderRequest): Promise<MeetSenderResponse> {
  const { channelId, userId, userName, ownChatId } = request;
  const [paired] = await readPaired(sql, channelId, userId);
  if (paired || !ownChatId) return { paired, code: '' };
  await sql`
    delete from channel_members
    where channel_id = ${channelId} and code is not null and asked_at < now() - make_interval(hours => ${CODE_LIFETIME_HOURS})`;
  const code = Array.from({ length: CODE_LENGTH }, () => CODE_LETTERS[randomInt(CODE_LETTERS.length)]).join(
    '',
  );
  await sql`
    insert into channel_members (channel_id, user_id, user_name, chat_id, code)
    select ${channelId}::uuid, ${userId}, ${userName}, ${ownChatId}, ${code}
    where (select count(*) from channel_members where channel_id = ${channelId} and code is not null) < ${MAX_WAITING}
    on conflict do nothing`;
  const [row] = await sql<MemberRow[]>`
    select * from channel_members where channel_id = ${channelId} and user_id = ${userId}`;
  return { paired: undefined, code: row?.code ?? '' };
}

export async function acceptPairing(
  { sql, bus }: Store,
  request: AcceptPairingRequest,
): Promise<AcceptPairingResponse> {
  const { profile } = request;
  const code = request.code.replace(/[\s-]/g, '').toUpperCase();
  const [waiting] = await sql<(MemberRow & { name: string; is_first: boolean })[]>`
    select channel_members.*, name,
      not exists (select from channel_members as other where other.channel_id = id and other.code is null) as is_first
    from channel_members join channels on id = channel_id
    where profile = ${profile} and code = ${code} and asked_at > now() - make_interval(hours => ${CODE_LIFETIME_HOURS})`;
  if (!waiting)
    throw new CoppiceError(
      ProblemCode.NOT_FOUND,
      `Nobody waits with that code in the profile "${profile}". A code lasts ${CODE_LIFETIME_HOURS} hours, and writing to the bot again gives a new one.`,
    );
  // It is most often the owner, whose rights mustn't be given on a guess.
  if (waiting.is_first && !request.person)
    throw new CoppiceError(
      ProblemCode.INVALID_ARGUMENT,
      "Say who a channel's first person is: add `--as owner` if that code is yours, or else `--as NAME`.",
    );
  const person = request.person || (await newPersonFor(sql, waiting, profile));
  const tokenName = person === OWNER_TOKEN_NAME ? null : await tokenOf(sql, person, profile);
  const [row] = await sql<MemberRow[]>`
    update channel_members set code = null, person = ${person}, token_name = ${tokenName}
    where channel_id = ${waiting.channel_id} and user_id = ${waiting.user_id} returning *`;
  bus.publish(channelChanges, {});
  return { channel: waiting.name, member: toMember(required(row, 'the member')) };
}

/** Anyone can choose their name on a platform, so it never gives them the rights of a person who exists. */
async function newPersonFor(sql: Sql, { user_name: userName }: MemberRow, profile: string): Promise<string> {
  const words = userName
    .normalize('NFKD')
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ['guest'];
  const wanted = words.join('-').slice(0, MAX_PERSON_LENGTH);
  const rows = await sql<{ person: string }[]>`
    select person from tokens union select name from tokens union select person from invitations
    union select owner from hosts`;
  const taken = new Set([OWNER_TOKEN_NAME, ...rows.map(({ person }) => person)]);
  for (let number = 1; ; number++) {
    const person = number === 1 ? wanted : `${wanted}-${number}`;
    // The token claims the name, which another pairing may want at the same moment.
    if (!taken.has(person) && (await addToken(sql, person, profile))) return person;
  }
}

/** False if the person has one. Its secret exists nowhere: it holds their limits, and revoking it ends the pairing. */
async function addToken(sql: Sql, person: string, profile: string): Promise<boolean> {
  const added = await sql`
    insert into tokens (name, person, sha256, profiles, read_only)
    select ${person}, ${person}, ${randomBytes(32).toString('hex')}, ${[profile]}::text[], false
    where not exists (select from tokens where person = ${person})
    on conflict do nothing returning 1`;
  return added.length > 0;
}

async function tokenOf(sql: Sql, person: string, profile: string): Promise<string> {
  await addToken(sql, person, profile);
  const [row] = await sql<{ name: string }[]>`
    select name from tokens where person = ${person} and (profiles = '{}' or ${profile} = any(profiles))
    order by created_at limit 1`;
  if (row) return row.name;
  throw new CoppiceError(
    ProblemCode.CONFLICT,
    `${person} has no token for the profile "${profile}". Choose another name.`,
  );
}

export async function removePairing(
  { sql }: Store,
  { profile, name, person }: RemovePairingRequest,
): Promise<void> {
  const removed = await sql`
    delete from channel_members using channels
    where id = channel_id and profile = ${profile} and name = ${name} and person = ${person} returning 1`;
  if (removed.length === 0) throw notPaired(name, person);
}

/** The one who was accepted first, if several act as that person. */
export async function findMember(
  sql: Sql,
  { profile, name, person }: RemovePairingRequest,
): Promise<{ channelId: string; member: ChatMember }> {
  const [row] = await sql<MemberRow[]>`
    select channel_members.* from channel_members join channels on id = channel_id
    where profile = ${profile} and name = ${name} and person = ${person} order by asked_at limit 1`;
  if (!row) throw notPaired(name, person);
  return { channelId: row.channel_id, member: toMember(row) };
}

function notPaired(name: string, person: string): CoppiceError {
  return new CoppiceError(
    ProblemCode.NOT_FOUND,
    `${person} isn't paired with a channel "${name}". \`coppice channel list\` shows who is.`,
  );
}
