// Takes in what people write and press. Each step is safe to repeat, since the platform sends a message again unless it
// was acknowledged, which happens only after all of this.
import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import {
  type AttachmentSource,
  checkAttachmentSize,
  createSession,
  type Link,
  promptOf,
  SessionHandle,
  uploadAttachments,
} from '@coppice/client/in-process';
import {
  type Chat,
  type ChatMember,
  CoppiceError,
  DEFAULT_PROFILE,
  derivedId,
  describeError,
  hasProblem,
  LIMITS,
  type MessageNote,
  NewSession,
  type PairedMember,
  ProblemCode,
  required,
  type SentMessage,
  type Session,
} from '@coppice/protocol';
import { KeyedMutex } from '@coppice/runtime';
import { oneLine, parseSlashCommand } from '@coppice/thread';
import { pressButton } from './buttons';
import { type Channel, linkFor } from './channel';
import { isChatCommand, runChatCommand } from './commands';
import { approvalPrefix, inputPrefix } from './outbox';
import {
  type ButtonPress,
  type IncomingFile,
  type IncomingMessage,
  type OutgoingMessage,
  PlatformError,
  splitChatId,
} from './platform';

const MAX_NAME_CHARACTERS = 64;
/** However often a stranger writes, they are told their code only this often. */
const CODE_PAUSE_MS = 60_000;
/** Telegram brings nothing new until a message is acknowledged, so a slow command goes on after that. */
const COMMAND_PATIENCE_MS = 2000;
const DOWNLOAD_TIMEOUT_MS = 120_000;
const SHOWN_MEDIA = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;

export class Inbox {
  readonly #channel: Channel;
  /** A chat's messages keep their order. */
  readonly #chats = new KeyedMutex();
  readonly #toldCodes = new Set<string>();
  /** By the id of a stranger's message. If a try fails before their code is offered, the repeat continues that try. */
  readonly #unfinishedTries = new Map<string, string>();

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  message(message: IncomingMessage): Promise<void> {
    return this.#chats.runExclusive(message.chatId, async () => {
      const paired = await this.#pairedAs(message.userId);
      if (paired) return new Receipt(this.#channel, paired, message).take();
      return this.#takeFromStranger(message);
    });
  }

  async press({ chatId, userId, data }: ButtonPress): Promise<string> {
    const paired = await this.#pairedAs(userId);
    if (!paired) return "You aren't paired with this bot.";
    const channel = this.#channel;
    return pressButton(linkFor(channel, paired), data, approvalPrefix(channel, chatId)).catch(
      (error: unknown) => explain(channel, error),
    );
  }

  async #pairedAs(userId: string): Promise<PairedMember | undefined> {
    const { store, lease } = this.#channel;
    return (await store.meetSender({ channelId: lease.channelId, userId })).paired;
  }

  /** The platform may send it again minutes later. That must neither run it, if they are paired by then, nor offer a second code. */
  async #takeFromStranger(message: IncomingMessage): Promise<void> {
    const { store, lease } = this.#channel;
    const tryId = this.#unfinishedTries.get(message.id) ?? randomUUID();
    this.#unfinishedTries.set(message.id, tryId);
    const { note } = await store.noteMessage({
      channelId: lease.channelId,
      messageId: message.id,
      note: { isDone: true, tryId },
    });
    if (message.isOwnChat && note?.tryId === tryId) await this.#offerCode(message);
    this.#unfinishedTries.delete(message.id);
  }

  /** Nothing waits for this message, so strangers can't hold up the people who are paired. */
  async #offerCode(message: IncomingMessage): Promise<void> {
    const { store, lease, poster, channel } = this.#channel;
    const { userId, chatId } = message;
    const userName = oneLine((await message.readUserName()).replaceAll('\0', ''), MAX_NAME_CHARACTERS);
    const ownChatId = splitChatId(chatId).chat;
    const { code } = await store.meetSender({ channelId: lease.channelId, userId, userName, ownChatId });
    if (!code || this.#toldCodes.has(code)) return;
    this.#toldCodes.add(code);
    setTimeout(() => this.#toldCodes.delete(code), CODE_PAUSE_MS).unref();
    const profile = channel.profile === DEFAULT_PROFILE ? '' : ` --profile ${channel.profile}`;
    const text = `This bot doesn't know you yet. Your pairing code is ${code}. Once its owner has run this, write again:\n\`coppice channel accept ${code}${profile}\``;
    poster.post(chatId, { text, isMarkdown: true }).catch(() => this.#toldCodes.delete(code));
  }
}

/** Throws what may pass, so that the platform sends the message again. */
function explain({ signal, log }: Channel, error: unknown): string {
  signal.throwIfAborted();
  if (hasProblem(error, ProblemCode.UNAVAILABLE, ProblemCode.STORAGE_FULL, ProblemCode.LEASE_LOST))
    throw error;
  if (!(error instanceof CoppiceError)) log.error({ err: error }, "A chat's message failed unexpectedly");
  return describeError(error);
}

/** One message of a paired person. */
class Receipt {
  readonly #channel: Channel;
  readonly #member: ChatMember;
  readonly #message: IncomingMessage;
  readonly #link: Link;
  readonly #tryId = randomUUID();

  constructor(channel: Channel, paired: PairedMember, message: IncomingMessage) {
    this.#channel = channel;
    this.#member = required(paired.member, 'the member');
    this.#message = message;
    this.#link = linkFor(channel, paired);
  }

  async take(): Promise<void> {
    await this.#route().catch(async (error: unknown) => {
      const text = explain(this.#channel, error);
      if (!(await this.#note({})).isDone) await this.#briefly(this.#say({ text }));
    });
    await this.#note({ isDone: true });
  }

  /** What the message is taken for is stored first, so that a repeat is taken for the same. */
  async #route(): Promise<void> {
    const { store, lease } = this.#channel;
    const { chatId, text, files } = this.#message;
    const { chat } = await store.readChat({ channelId: lease.channelId, chatId });
    const sessionId = (await this.#repliedMessage(chat))?.sessionId ?? chat?.sessionId ?? '';
    const session = sessionId ? await new SessionHandle(this.#link, sessionId).read() : undefined;
    const command = parseSlashCommand(text);
    const isCommand = command !== undefined && isChatCommand(command.name);
    // Words never answer an approval, where "yes" could only be taken for a reason to deny it.
    const question = session?.activeRun?.question;
    const isAnswer =
      question?.kind?.$case === 'clarification' && !isCommand && files.length === 0 && text !== '';
    const note = await this.#note({ sessionId, questionId: isAnswer ? question.id : '', tryId: this.#tryId });
    if (note.isDone) return;

    if (note.questionId)
      await new SessionHandle(this.#link, note.sessionId).answer(note.questionId, { $case: 'text', text });
    else if (isCommand) await this.#briefly(this.#run(session, command, note.tryId !== this.#tryId));
    else await this.#prompt(note.sessionId);
  }

  /** Waits for the work only for a while. If it fails after that, the chat is told. */
  async #briefly(work: Promise<void>): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise((resolve) => (timer = setTimeout(resolve, COMMAND_PATIENCE_MS, true)));
    if (await Promise.race([work, late]).finally(() => clearTimeout(timer)))
      work.catch((error: unknown) => this.#say({ text: describeError(error) })).catch(() => undefined);
  }

  /** A notice, or the message that has the buttons of the chat's session. In a thread, that is in the chat above. */
  async #repliedMessage(chat: Chat | undefined): Promise<SentMessage | undefined> {
    const { store, lease, noticeLocks, askingLocks } = this.#channel;
    const { chatId, repliesTo, isOwnChat } = this.#message;
    if (repliesTo === undefined) return undefined;
    // A message that has just gone out may not be stored yet, so both kinds are read under their locks.
    const aboveId = splitChatId(chatId).chat;
    const readAbove = async (): Promise<Chat | undefined> =>
      (await store.readChat({ channelId: lease.channelId, chatId: aboveId })).chat;
    const above = chat ?? (await askingLocks.runExclusive(aboveId, readAbove));
    const isReplied = (sent: SentMessage | undefined): boolean => sent?.messageId === repliesTo;
    const { userId, notices } = this.#member;
    if (isReplied(above?.open)) return above?.open;
    if (!isOwnChat || !notices) return undefined;
    const readAgain = async (): Promise<SentMessage | undefined> =>
      (await store.meetSender({ channelId: lease.channelId, userId })).paired?.member?.notices?.sent.find(
        isReplied,
      );
    return notices.sent.find(isReplied) ?? noticeLocks.runExclusive(userId, readAgain);
  }

  async #note(note: Partial<MessageNote>): Promise<MessageNote> {
    const { store, lease } = this.#channel;
    return required(
      (await store.noteMessage({ channelId: lease.channelId, messageId: this.#message.id, note })).note,
      'the note',
    );
  }

  #run(
    session: Session | undefined,
    { name, typed }: { name: string; typed: string },
    isRepeat: boolean,
  ): Promise<void> {
    const command = {
      channel: this.#channel,
      link: this.#link,
      member: this.#member,
      chatId: this.#message.chatId,
      session,
      isRepeat,
      begin: (changes?: Partial<NewSession>) => this.#begin(changes),
      send: async (sessionId: string, text: string) =>
        void (await new SessionHandle(this.#link, sessionId).send(
          { text, attachments: [] },
          { id: this.#inputId() },
        )),
      say: (message: OutgoingMessage) => this.#say(message),
    };
    return runChatCommand(command, name, typed);
  }

  async #prompt(knownId: string): Promise<void> {
    const { text: typed, files } = this.#message;
    if (!typed && files.length === 0)
      throw new CoppiceError(
        ProblemCode.INVALID_ARGUMENT,
        'Write what the agent should do. It takes text, images and files.',
      );
    const handle = new SessionHandle(this.#link, knownId || (await this.#begin()).id);
    const id = this.#inputId();
    const isStored = await handle.status({ id }).then(Boolean, (error: unknown) => {
      if (!hasProblem(error, ProblemCode.NOT_FOUND)) throw error;
      return false;
    });
    if (isStored) return;
    const session = await handle.read();
    const text = await promptOf(this.#link, session, typed, { warn: () => undefined });
    const attachments = await uploadAttachments(this.#link, session.profile, files, (file) =>
      this.#download(file),
    );
    const status = await handle.send({ text, attachments }, { id });
    if (status.session?.activeRun?.question)
      await this.#briefly(
        this.#say({ text: 'That waits its turn, since the session needs an answer first.' }),
      );
  }

  /** Its id comes from the message, so a repeat finds the same session. */
  async #begin(changes: Partial<NewSession> = {}): Promise<Session> {
    const { channel, store } = this.#channel;
    const { id, chatId } = this.#message;
    const wanted = NewSession.create({ ...channel.session, ...changes });
    const session = await createSession(this.#link, wanted, derivedId('chat', channel.id, id));
    await store.bindChat({ channelId: channel.id, chatId, sessionId: session.id });
    return session;
  }

  #inputId(): string {
    return inputPrefix(this.#channel, this.#message.chatId) + this.#message.id;
  }

  /** A failure is told, and not tried again for ever, which would hold up every later message. */
  async #download(file: IncomingFile): Promise<AttachmentSource> {
    const name = oneLine(file.name, 200);
    checkAttachmentSize(name, file.sizeBytes);
    const chunks: Uint8Array[] = [];
    let sizeBytes = 0;
    try {
      const response = await file.open(
        AbortSignal.any([this.#channel.signal, AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS)]),
      );
      if (!response.ok)
        throw new PlatformError(`The platform answered with HTTP ${response.status}.`, { retryable: false });
      for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        if ((sizeBytes += chunk.length) > LIMITS.attachmentBytes) break;
        chunks.push(chunk);
      }
    } catch (error) {
      if (error instanceof PlatformError && error.retryAfterMs > 0) throw error;
      // Another error may name the address, which can hold the token.
      const reason = error instanceof PlatformError ? error.message : 'The download broke off.';
      throw new CoppiceError(
        ProblemCode.INVALID_ARGUMENT,
        `${name} couldn't be fetched, so the message wasn't sent. ${reason}`,
      );
    }
    checkAttachmentSize(name, sizeBytes);
    const bytes = Buffer.concat(chunks);
    const plainType = isUtf8(bytes) ? 'text/plain' : 'application/octet-stream';
    return {
      name,
      mediaType: file.mediaType && SHOWN_MEDIA.test(file.mediaType) ? file.mediaType : plainType,
      bytes,
    };
  }

  /** A chat that refuses the bot's messages mustn't hold its later ones up. */
  async #say(message: OutgoingMessage): Promise<void> {
    await this.#channel.poster.post(this.#message.chatId, message).catch((error: unknown) => {
      if (!(error instanceof PlatformError)) throw error;
    });
  }
}
