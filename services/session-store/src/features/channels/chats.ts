// A channel's chats: which session each has, how much of that it has been sent, and which of its messages were seen.
import { channelChanges } from '@coppice/bus';
import {
  type BindChatRequest,
  Chat,
  type ChatMember,
  type FindDeliveriesRequest,
  type FindDeliveriesResponse,
  type JoinChatRequest,
  MessageNote,
  type NoteMessageRequest,
  NoticeState,
  type ReadChatRequest,
  required,
  type SaveChatRequest,
  type SaveChatResponse,
  type SaveNoticesRequest,
} from '@coppice/protocol';
import { openPlanOf } from '@coppice/thread';
import type { Store } from '../../change/store';
import type { Statement } from '../../database/sql';
import { readSession } from '../../rows/sessions';
import { checkHolder } from './channels';
import { findDueTasks } from './due-tasks';
import { findMember, readPaired } from './members';

/** Telegram keeps a message for a day, and Slack gives up sooner. */
const KEEP_MESSAGES_DAYS = 7;

interface ChatRow {
  readonly chat_id: string;
  readonly session_id: string;
  readonly is_current: boolean;
  readonly cursor: number;
  readonly owes_question: boolean;
  readonly progress: Uint8Array;
}

function toChat(row: ChatRow): Chat {
  return {
    ...Chat.decode(row.progress),
    chatId: row.chat_id,
    sessionId: row.session_id,
    isCurrent: row.is_current,
    cursor: row.cursor,
    owesQuestion: row.owes_question,
  };
}

export async function readChat(
  { sql }: Store,
  { channelId, chatId, sessionId }: ReadChatRequest,
): Promise<Chat | undefined> {
  const [row] = await sql<ChatRow[]>`
    select channel_chats.* from channel_chats join sessions on id = session_id
    where channel_id = ${channelId} and chat_id = ${chatId} and deleted_at is null
      and ${sessionId ? sql`session_id = ${sessionId}` : sql`is_current`}`;
  return row && toChat(row);
}

export async function bindChat(
  store: Store,
  { channelId, chatId, sessionId }: BindChatRequest,
): Promise<void> {
  const { sql } = store;
  const session = sessionId ? (await readSession(store, sessionId)).stored.session : undefined;
  const isWaiting =
    session !== undefined && (session.activeRun?.question !== undefined || openPlanOf(session) !== 0);
  const isOfChat = sql`channel_id = ${channelId} and chat_id = ${chatId}`;
  await sql.batch([
    sql`update channel_chats set is_current = false where ${isOfChat} and is_current`,
    ...(session
      ? [
          sql`
            insert into channel_chats (channel_id, chat_id, session_id, user_id, is_current, cursor, owes_question)
            values (
              ${channelId}, ${chatId}, ${session.id},
              (select user_id from channel_members where channel_id = ${channelId} and chat_id = split_part(${chatId}, '/', 1)),
              true, ${session.cursor}, ${isWaiting}
            )
            on conflict (channel_id, chat_id, session_id) do update set is_current = true`,
        ]
      : []),
    sql`delete from channel_chats where ${isOfChat} and ${isChatDone(store)}`,
  ]);
  if (isWaiting) store.bus.publish(channelChanges, {});
}

/** The chat has another session now, and has been sent all of this one. A resident's row stays, since it will wake again. */
function isChatDone({ sql }: Store): Statement {
  return sql`
    not is_current and not exists (select from sessions where id = session_id and busy)
    and not exists (select from schedules where schedules.session_id = channel_chats.session_id)
    and not exists (select from events where events.session_id = channel_chats.session_id and events.cursor > channel_chats.cursor)`;
}

export async function joinChat(
  store: Store,
  { name, sessionId, person }: JoinChatRequest,
): Promise<ChatMember> {
  const { profile } = required((await readSession(store, sessionId)).stored.session, 'the session');
  const { channelId, member } = await findMember(store.sql, {
    profile,
    name,
    person: person || store.caller.person,
  });
  await bindChat(store, { channelId, chatId: member.chatId, sessionId });
  return member;
}

export async function findDeliveries(
  { sql }: Store,
  { channelId }: FindDeliveriesRequest,
): Promise<FindDeliveriesResponse> {
  const rows = await sql<ChatRow[]>`
    select channel_chats.* from channel_chats join sessions on id = session_id
    where channel_id = ${channelId} and deleted_at is null
      and (owes_question or exists (
        select from events where events.session_id = channel_chats.session_id and events.cursor = channel_chats.cursor + 1
      ))`;
  return {
    chats: rows.map(toChat),
    members: await readPaired(sql, channelId),
    dueTasks: await findDueTasks(sql, channelId),
  };
}

export async function saveChat(store: Store, request: SaveChatRequest): Promise<SaveChatResponse> {
  const { sql } = store;
  const lease = required(request.lease, 'the lease');
  const { chatId, sessionId, cursor, sentPieces, open } = required(request.chat, 'the chat');
  const isOfChat = sql`channel_id = ${lease.channelId} and chat_id = ${chatId} and session_id = ${sessionId}`;
  const [row] = await sql<ChatRow[]>`
    update channel_chats
    set cursor = ${cursor}, owes_question = false, progress = ${Chat.encode(Chat.create({ sentPieces, open })).finish()}
    from channels where id = channel_id and holder = ${lease.holder} and ${isOfChat}
    returning is_current`;
  if (!row) await checkHolder(sql, lease);
  else if (!row.is_current) await sql`delete from channel_chats where ${isOfChat} and ${isChatDone(store)}`;
  return { isGone: !row };
}

export async function saveNotices(
  { sql }: Store,
  { lease: given, userId, notices }: SaveNoticesRequest,
): Promise<void> {
  const lease = required(given, 'the lease');
  const saved = await sql`
    update channel_members set notices = ${notices ? NoticeState.encode(notices).finish() : null}
    from channels where id = channel_id and holder = ${lease.holder} and id = ${lease.channelId} and user_id = ${userId}
    returning 1`;
  if (saved.length === 0) await checkHolder(sql, lease);
}

export async function noteMessage(
  { sql }: Store,
  { channelId, messageId, note }: NoteMessageRequest,
): Promise<MessageNote> {
  const wanted = required(note, 'the note');
  const [row] = await sql<{ note: Uint8Array; is_done: boolean }[]>`
    with forgotten as (
      delete from channel_messages
      where channel_id = ${channelId} and id <> ${messageId} and seen_at < now() - make_interval(days => ${KEEP_MESSAGES_DAYS})
    )
    insert into channel_messages (channel_id, id, note, is_done)
    values (${channelId}, ${messageId}, ${MessageNote.encode(wanted).finish()}, ${wanted.isDone})
    on conflict (channel_id, id) do update set is_done = channel_messages.is_done or excluded.is_done
    returning note, is_done`;
  const { note: first, is_done: isDone } = required(row, 'the note');
  return { ...MessageNote.decode(first), isDone };
}
