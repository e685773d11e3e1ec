// Sends a chat what has happened in its session, from its stored cursor. The cursor moves after each piece, so a crash
// repeats at most the piece that was on its way.
import { SessionHandle } from '@coppice/client/in-process';
import {
  type Chat,
  type Entry,
  type Event,
  ProblemCode,
  required,
  type Run,
  type SentMessage,
  type Session,
  SessionKind,
} from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { activityOf, hasEnded, oneLine, presentEntry, withoutPlanTags } from '@coppice/thread';
import { type Asking, askingOf, NO_LONGER_OPEN } from './buttons';
import type { Channel } from './channel';
import { type OutgoingMessage, splitChatId } from './platform';

const MAX_PROMPT_CHARACTERS = 500;

/** Begins the id of each input that a chat's message became. */
export function inputPrefix({ channel }: Channel, chatId: string): string {
  return `${channel.name}:${splitChatId(chatId).chat}:`;
}

/** The same, for the approval of a plan by its button. */
export function approvalPrefix(channel: Channel, chatId: string): string {
  return `${inputPrefix(channel, chatId)}plan:`;
}

/** The chat's person was removed, or its session has left it. */
class ChatGone extends Error {}

export async function catchUp(channel: Channel, { chatId, sessionId }: Chat): Promise<void> {
  // The list that named it may be older than the last time that it caught up.
  const { chat } = await channel.store.readChat({ channelId: channel.channel.id, chatId, sessionId });
  if (!chat) return;
  await new Outbox(channel, chat).catchUp().catch((error: unknown) => {
    if (!(error instanceof ChatGone)) throw error;
  });
}

class Outbox {
  readonly #channel: Channel;
  #chat: Chat;
  #lastEntry: Entry | undefined;
  #lastRun: Run | undefined;
  #heading = '';

  constructor(channel: Channel, chat: Chat) {
    this.#channel = channel;
    this.#chat = chat;
  }

  async catchUp(): Promise<void> {
    const { readEvents, reader } = this.#channel;
    const { sessionId } = this.#chat;
    const session = await new SessionHandle(reader, sessionId).read();
    // The chat's messages now go to another session, so the resident's say who they are from.
    if (session.resident && !this.#chat.isCurrent)
      this.#heading = `From ${session.resident.name}. To answer, first send /resume ${sessionId.slice(0, 8)}\n\n`;
    if (this.#chat.owesQuestion) await this.#askOwed(askingOf(session));
    for (let { cursor } = this.#chat; cursor < session.cursor;) {
      const { events } = required((await readEvents({ sessionId, cursor })).batch, 'the events');
      for (const event of events.filter((each) => each.cursor <= session.cursor)) {
        if (event.change?.$case === 'entry')
          await this.#tellEntry(event.cursor, event.change.entry, events, session);
        if (event.change?.$case === 'run') await this.#tellRun(event.cursor, event.change.run, session);
        cursor = event.cursor;
      }
    }
    if (this.#chat.open && this.#chat.open.topic !== askingOf(session)?.topic)
      await this.#close(NO_LONGER_OPEN);
    if (this.#chat.cursor < session.cursor) await this.#save({ cursor: session.cursor, sentPieces: 0 });
  }

  async #tellEntry(cursor: number, entry: Entry, page: readonly Event[], session: Session): Promise<void> {
    const shown = presentEntry(entry, this.#lastEntry);
    this.#lastEntry = entry;
    const kind = entry.body?.kind;
    if (shown.type === 'answer' && kind?.$case === 'answeredQuestion') {
      if (kind.answeredQuestion.question?.id === this.#chat.open?.topic)
        await this.#close(`${shown.verdict}.`);
    } else if (shown.type === 'reply') {
      // A session that works in the background speaks only when it has an answer.
      if (shown.calls.length === 0 || session.kind === SessionKind.CHAT)
        await this.#post(cursor, { text: withoutPlanTags(shown.text), isMarkdown: true });
    } else if (shown.type === 'prompt') {
      const author = entry.body?.author;
      const text = `${author} wrote elsewhere: ${oneLine(shown.text, MAX_PROMPT_CHARACTERS)}`;
      const inputId = inputIdOf(entry, page);
      const { chatId } = this.#chat;
      if (inputId?.startsWith(approvalPrefix(this.#channel, chatId)))
        await this.#close(`Approved by ${author}.`);
      if (author && inputId && !inputId.startsWith(inputPrefix(this.#channel, chatId)))
        await this.#post(cursor, { text });
    } else if (shown.type === 'summary' && session.kind === SessionKind.CHAT)
      await this.#post(cursor, { text: shown.title });
    else if (shown.type === 'notice' && session.kind === SessionKind.CHAT) await this.#post(cursor, shown);
  }

  /** An event has one message at most, since the cursor counts the pieces of one. */
  async #tellRun(cursor: number, run: Run, session: Session): Promise<void> {
    const before = this.#lastRun;
    this.#lastRun = run;
    const remarks = hasEnded(run) ? remarksOn(run, session) : [];
    // Only what is still open gets buttons. A plan is open again after a turn that only discussed it.
    const asking = askingOf(session);
    const isAskedHere = session.activeRun
      ? run.question?.id === asking?.topic
      : hasEnded(run) && run.id === session.lastTurn?.runId;
    if (asking && isAskedHere && asking.topic !== this.#chat.open?.topic) {
      await this.#close(NO_LONGER_OPEN);
      const message = { ...asking, text: [...remarks, asking.text].join('\n\n') };
      return this.#channel.askingLocks.runExclusive(this.#chat.chatId, () =>
        this.#post(cursor, message, (messageId) => ({ open: this.#sent(asking, messageId) })),
      );
    }
    if (run.holdup && !before?.holdup && session.activeRun?.holdup) remarks.push(`${activityOf(run)}.`);
    await this.#post(cursor, { text: remarks.join('\n\n') });
  }

  async #askOwed(asking: Asking | undefined): Promise<void> {
    const { askingLocks, poster } = this.#channel;
    const { chatId } = this.#chat;
    await askingLocks.runExclusive(chatId, async () =>
      this.#save({ open: asking && this.#sent(asking, await poster.post(chatId, asking)) }),
    );
  }

  #sent({ topic, summary }: Asking, messageId: string): SentMessage {
    return { messageId, sessionId: this.#chat.sessionId, topic, summary };
  }

  async #post(
    cursor: number,
    message: OutgoingMessage,
    also?: (messageId: string) => Partial<Chat>,
  ): Promise<void> {
    if (!message.text.trim()) return;
    const messageId = await this.#channel.poster.post(
      this.#chat.chatId,
      { ...message, text: this.#heading + message.text },
      {
        sentPieces: this.#chat.cursor === cursor - 1 ? this.#chat.sentPieces : 0,
        onPiece: (sentPieces) => this.#save({ cursor: cursor - 1, sentPieces }),
      },
    );
    await this.#save({ cursor, sentPieces: 0, ...also?.(messageId) });
  }

  async #close(verdict: string): Promise<void> {
    const { chatId, open } = this.#chat;
    if (!open) return;
    await this.#channel.poster.close(chatId, open.messageId, `${open.summary}\n\n${verdict}`);
    await this.#save({ open: undefined });
  }

  async #save(progress: Partial<Chat>): Promise<void> {
    const { store, lease, signal } = this.#channel;
    const chat = (this.#chat = { ...this.#chat, ...progress });
    // A piece that has gone out would be sent again if this were given up.
    const { isGone } = await retryWhileUnavailable(() => store.saveChat({ lease, chat }), signal);
    if (isGone) throw new ChatGone();
  }
}

/** The event of an input follows that of its entry, in the same commit. */
function inputIdOf({ id }: Entry, page: readonly Event[]): string | undefined {
  for (const { change } of page)
    if (change?.$case === 'input' && change.input.entryId === id) return change.input.id;
  return undefined;
}

/** For a run that has ended. A warning may say that the model didn't get a file. */
function remarksOn({ warnings, problem }: Run, { kind }: Session): string[] {
  const remarks = kind === SessionKind.CHAT ? [...warnings] : [];
  if (problem)
    remarks.push(problem.code === ProblemCode.STOPPED ? 'Stopped.' : `The run failed. ${problem.message}`);
  return remarks;
}
