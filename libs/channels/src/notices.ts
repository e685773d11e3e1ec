// Tells a person, in their own chat, when a session of theirs needs them, has failed or has finished. It goes by how the
// sessions stand, so after an outage they hear the latest of each, and nothing that is over.
import { type Link, listSessions, SessionHandle } from '@coppice/client/in-process';
import {
  type ChatMember,
  enumName,
  enumNames,
  enumValue,
  NoticeKind,
  type NoticeState,
  type PairedMember,
  required,
  RunState,
  type SentMessage,
  type Session,
  SessionKind,
} from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { oneLine, sessionNoticeOf, taskText, withoutPlanTags } from '@coppice/thread';
import { askingOf, NO_LONGER_OPEN } from './buttons';
import { type Channel, linkFor } from './channel';
import { shortened } from './chat-text';
import type { OutgoingMessage } from './platform';

/** A commit's time is taken before it lands, so one may show up later than a newer one. */
const OVERLAP_MS = 60_000;
const MAX_REMEMBERED = 200;
/** It keeps a notice in one piece, so that a reply to it finds its session. */
const MAX_ANSWER_CHARACTERS = 2500;
const MAX_TITLE_CHARACTERS = 80;
const KINDS = Object.values(SessionKind).filter(
  (kind) => kind !== SessionKind.UNSPECIFIED && kind !== SessionKind.SPAWNED && kind !== SessionKind.SIDE,
);

export const NOTICES_USAGE = `/notices [on|off|${enumNames(NoticeKind).join('|')}]`;

/** For `/notices`. Returns what to say. */
export async function chooseNotices(
  channel: Channel,
  { userId }: ChatMember,
  argument: string,
): Promise<string> {
  const words = argument
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  const named = words[0] === 'on' ? enumNames(NoticeKind) : words[0] === 'off' ? [] : words;
  const kinds = named.flatMap((word) => enumValue(NoticeKind, word) ?? []);
  if (kinds.length < named.length) return `Usage: ${NOTICES_USAGE}`;
  const chosen = await withNotices(channel, userId, async ({ member }, save) => {
    const before = member?.notices;
    if (words.length === 0) return before?.kinds ?? [];
    const notices = { sent: before?.sent ?? [], since: new Date(), kinds };
    await save(kinds.length > 0 ? notices : undefined);
    return kinds;
  });
  if (!chosen?.length) return `You get no notices. Usage: ${NOTICES_USAGE}`;
  return `Your own chat with this bot gets these notices of your sessions: ${chosen.map((kind) => enumName(NoticeKind, kind)).join(', ')}.`;
}

export async function sendNotices(channel: Channel, userId: string): Promise<void> {
  await withNotices(channel, userId, async (paired, save) => {
    const { chatId, notices: before } = required(paired.member, 'the member');
    if (!before) return;
    const link = linkFor(channel, paired);
    let notices = before;
    const remember = (sent: SentMessage[]): Promise<void> =>
      save((notices = { ...notices, sent: sent.slice(-MAX_REMEMBERED) }));
    const sinceMs = required(before.since, 'the time').getTime();
    const sessions = await changedSessions(link, channel.channel.profile, sinceMs);
    for (const session of sessions.toReversed()) {
      const asking = askingOf(session);
      for (const old of notices.sent) {
        if (old.sessionId !== session.id || !old.summary || old.topic === asking?.topic) continue;
        await channel.poster.close(chatId, old.messageId, `${old.summary}\n\n${NO_LONGER_OPEN}`);
        await remember(notices.sent.map((each) => (each === old ? { ...old, summary: '' } : each)));
      }
      const notice = sessionNoticeOf(session);
      if (!notice || !notices.kinds.includes(notice.kind) || notice.at.getTime() < sinceMs) continue;
      const { topic } = notice;
      if (notices.sent.some((sent) => sent.sessionId === session.id && sent.topic === topic)) continue;
      // A session that is bound to this chat has already sent it everything.
      const { chat } = await channel.store.readChat({
        channelId: channel.channel.id,
        chatId,
        sessionId: session.id,
      });
      if (chat) continue;
      const heading = `${oneLine(session.title, MAX_TITLE_CHARACTERS) || 'A session'} (${session.id.slice(0, 8)}) ${notice.words}.`;
      const message = await noticeMessage(link, session, heading);
      const messageId = await channel.poster.post(chatId, message);
      const summary = asking ? `${heading}\n${asking.summary}` : '';
      await remember([...notices.sent, { messageId, sessionId: session.id, topic, summary }]);
    }
    const newestMs = (sessions[0]?.updatedAt?.getTime() ?? 0) - OVERLAP_MS;
    if (newestMs > sinceMs + OVERLAP_MS) await save({ ...notices, since: new Date(newestMs) });
  });
}

/** Setting a due time is asking for this, so it doesn't depend on `/notices`. */
export async function sendDueTasks(
  { store, lease: { channelId }, poster, signal }: Channel,
  chatId: string,
): Promise<void> {
  // The list that named the chat may be older than the last of these.
  for (const due of (await store.findDeliveries({ channelId })).dueTasks) {
    if (due.chatId !== chatId) continue;
    const task = required(due.task, 'the task');
    const text = `A task is due: ${taskText(task, new Date())}\nSend /tasks start ${task.number}, /tasks done ${task.number} or /tasks due ${task.number} TIME.`;
    await poster.post(chatId, { text });
    await retryWhileUnavailable(() => store.noteDueTask({ channelId, task }), signal);
  }
}

/** `work` gets the person as they stand once it is its turn. Undefined if they are paired no more. */
function withNotices<Result>(
  { store, lease, noticeLocks, signal }: Channel,
  userId: string,
  work: (paired: PairedMember, save: (notices: NoticeState | undefined) => Promise<void>) => Promise<Result>,
): Promise<Result | undefined> {
  return noticeLocks.runExclusive(userId, async () => {
    const { paired } = await store.meetSender({ channelId: lease.channelId, userId });
    const save = async (notices: NoticeState | undefined): Promise<void> =>
      void (await retryWhileUnavailable(() => store.saveNotices({ lease, userId, notices }), signal));
    return paired && work(paired, save);
  });
}

/** Newest first. */
async function changedSessions(link: Link, profile: string, sinceMs: number): Promise<Session[]> {
  const sessions: Session[] = [];
  for await (const session of listSessions(link, { profile, mine: true, kinds: KINDS })) {
    if ((session.updatedAt?.getTime() ?? 0) < sinceMs || sessions.length === MAX_REMEMBERED) break;
    sessions.push(session);
  }
  return sessions;
}

async function noticeMessage(link: Link, session: Session, heading: string): Promise<OutgoingMessage> {
  const asking = askingOf(session);
  if (asking && session.activeRun) return { ...asking, text: `${heading}\n\n${asking.text}` };
  const { runId, state, problem } = required(session.lastTurn, 'the last turn');
  if (state !== RunState.COMPLETED)
    return { text: `${heading}\n\n${shortened(problem?.message ?? '', MAX_ANSWER_CHARACTERS)}` };
  const answer = withoutPlanTags((await new SessionHandle(link, session.id).status({ runId })).answer);
  // A plan is whole, since that is what gets approved.
  if (asking) return { ...asking, text: `${heading}\n\n${answer}\n\n${asking.text}` };
  return {
    text: `${heading} Reply to this message to go on.\n\n${shortened(answer, MAX_ANSWER_CHARACTERS)}`,
    isMarkdown: true,
  };
}
