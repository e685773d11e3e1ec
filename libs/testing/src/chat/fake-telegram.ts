// Telegram's Bot API on loopback, after https://core.telegram.org/bots/api and its FAQ on limits.
import { randomBytes, randomInt } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { listenOnLoopback, sendJson } from '../loopback-server';
import { type BotMessage, type FakeFile, FakePlatform, type Writing } from './fake-platform';

const BOT_NAME = 'agent_bot';
const MAX_TEXT_LENGTH = 4096;
const MAX_ENTITIES = 100;
const MAX_CALLBACK_BYTES = 64;
const MAX_TOAST_LENGTH = 200;
const MAX_UPDATES = 100;
const MAX_DOWNLOAD_BYTES = 20 * 2 ** 20;
const GAP_MS = { own: 1000, group: 3000 };
/** What Telegram finds by itself, outside code. */
const DETECTED = {
  mention: /(?<![\p{L}\p{N}_])@\w{4,32}(?![\p{L}\p{N}_])/gu,
  bot_command: /(?<![\p{L}\p{N}_/<>])\/\w{1,64}(@\w{3,32})?(?![\p{L}\p{N}_/<>])/gu,
};

interface Entity {
  readonly type: string;
  readonly offset: number;
  readonly length: number;
}

interface Parameters {
  readonly offset?: number;
  readonly limit?: number;
  readonly timeout?: number;
  readonly chat_id?: number | string;
  readonly message_id?: number;
  readonly message_thread_id?: number;
  readonly file_id?: string;
  readonly text?: string;
  readonly parse_mode?: string;
  readonly entities?: Entity[];
  readonly link_preview_options?: { readonly is_disabled?: boolean };
  readonly reply_markup?: { readonly inline_keyboard: { text: string; callback_data: string }[][] };
}

class Refusal extends Error {
  constructor(
    readonly status: number,
    description: string,
    readonly retryAfterSeconds?: number,
  ) {
    super(description);
  }
}

export class FakeTelegram extends FakePlatform {
  readonly name = 'telegram';
  readonly apiUrl: string = this.origin;
  readonly #bot = { id: randomInt(1e9, 9e9), is_bot: true, first_name: 'Agent', username: BOT_NAME };
  tokens: FakePlatform['tokens'] = this.#newTokens();
  /** While there is one, polling is refused. */
  hasWebhook = false;
  /** The people who have blocked the bot. */
  readonly blockers: Set<string> = new Set();

  /** An update's id is its place here, from 1. */
  readonly #updates: object[] = [];
  readonly #files: FakeFile[] = [];
  #confirmed = 0;
  #lastMessageId = 0;
  #poll: { end(refusal?: Refusal): void } | undefined;

  get unacknowledged(): number {
    return this.#updates.length - this.#confirmed;
  }

  write(person: string, typed: string, { group, mentionsBot, replyTo, file }: Writing = {}): void {
    // A client adds the bot's name to a command, and puts it before other text.
    const text = !mentionsBot
      ? typed
      : typed.startsWith('/')
        ? typed.replace(/^\S+/, `$&@${BOT_NAME}`)
        : `@${BOT_NAME} ${typed}`;
    const entities = detect(text);
    const message = {
      message_id: ++this.#lastMessageId,
      from: this.#user(person),
      chat: this.#chat(group ?? replyTo?.chat ?? person),
      date: Math.floor(Date.now() / 1000),
      ...(replyTo && { reply_to_message: this.#wireOf(replyTo) }),
      ...(file
        ? { ...this.#attach(file), ...(text && { caption: text, caption_entities: entities }) }
        : { text, entities }),
    };
    this.#push({ message });
  }

  press(person: string, message: BotMessage, { data }: BotMessage['buttons'][number]): void {
    const query = { from: this.#user(person), message: this.#wireOf(message), chat_instance: '1', data };
    this.#push({ callback_query: { id: String(this.#updates.length), ...query } });
  }

  sendAgain(first: number): void {
    for (const update of this.#updates.slice(first)) this.#push(update);
  }

  revoke(): void {
    this.tokens = this.#newTokens();
    this.#poll?.end(new Refusal(401, 'Unauthorized'));
  }

  protected async answer(
    { url = '' }: IncomingMessage,
    body: string,
    response: ServerResponse,
  ): Promise<void> {
    const [, isFile, token, method = ''] = /^(\/file)?\/bot(\d+:[\w-]+)\/(.+)$/.exec(url) ?? [];
    try {
      if (!token) throw new Refusal(404, 'Not Found');
      if (token !== this.tokens.bot) throw new Refusal(401, 'Unauthorized');
      if (isFile) return void response.end(this.#files[Number(method.replace('documents/file_', ''))]?.bytes);
      const result = await this.#call(method, JSON.parse(body || '{}') as Parameters, response);
      sendJson(response, 200, { ok: true, result });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { status, message: description, retryAfterSeconds: seconds } = error;
      sendJson(response, status, {
        ok: false,
        error_code: status,
        description,
        ...(seconds && { parameters: { retry_after: seconds } }),
      });
    }
  }

  #call(method: string, given: Parameters, response: ServerResponse): unknown {
    switch (method) {
      case 'getMe':
        return this.#bot;
      case 'getUpdates':
        return this.#getUpdates(given, response);
      case 'sendMessage': {
        const [chat, shown] = [this.#writableChat(given), this.#shown(given)];
        const message = {
          id: String(++this.#lastMessageId),
          chat,
          thread: given.message_thread_id?.toString(),
          ...shown,
        };
        this.messages.push(message);
        return this.#wireOf(message);
      }
      case 'editMessageText': {
        const chat = this.#writableChat(given);
        const message = this.messages.find(
          (each) => each.chat === chat && each.id === String(given.message_id),
        );
        if (!message) throw this.#fault('message to edit not found');
        return this.#wireOf(Object.assign(message, this.#shown(given)));
      }
      case 'answerCallbackQuery':
        if ((given.text ?? '').length > MAX_TOAST_LENGTH) throw this.#fault('MESSAGE_TOO_LONG');
        if (given.text) this.toasts.push(given.text);
        return true;
      case 'getFile': {
        const file = this.#files[Number(given.file_id)];
        if (!file) throw this.#fault('invalid file_id');
        if (file.bytes.length > MAX_DOWNLOAD_BYTES) throw new Refusal(400, 'Bad Request: file is too big');
        return {
          file_id: given.file_id,
          file_size: file.bytes.length,
          file_path: `documents/file_${given.file_id}`,
        };
      }
      default:
        this.faults.push(`There is no method ${method}`);
        throw new Refusal(404, 'Not Found');
    }
  }

  /** An update comes again until a later offset is asked for. A new poll ends the one that waits. */
  async #getUpdates(
    { offset = 0, limit = MAX_UPDATES, timeout = 0 }: Parameters,
    response: ServerResponse,
  ): Promise<object[]> {
    if (this.hasWebhook)
      throw new Refusal(409, "Conflict: can't use getUpdates method while webhook is active");
    this.mostListeners = Math.max(this.mostListeners, this.#poll ? 2 : 1);
    this.#poll?.end(new Refusal(409, 'Conflict: terminated by other getUpdates request'));
    this.#confirmed = Math.max(this.#confirmed, offset - 1);
    this.changed();
    if (this.unacknowledged === 0 && timeout > 0)
      await new Promise<void>((resolve, reject) => {
        const poll = {
          end: (refusal?: Refusal): void => {
            clearTimeout(timer);
            if (this.#poll === poll) this.#poll = undefined;
            if (refusal) reject(refusal);
            else resolve();
          },
        };
        const timer = setTimeout(() => poll.end(), timeout * 1000);
        response.once('close', () => poll.end());
        this.#poll = poll;
      });
    const first = this.#confirmed;
    return this.#updates
      .slice(first, first + limit)
      .map((update, index) => ({ update_id: first + index + 1, ...update }));
  }

  /** The bot can't write first, so it has only the chats that were written in. */
  #writableChat({ chat_id: id }: Parameters): string {
    const chat = this.nameOf(Math.abs(Number(id)));
    if (!chat || this.#chat(chat).id !== Number(id)) throw this.#fault('chat not found');
    if (this.blockers.has(chat)) throw new Refusal(403, 'Forbidden: bot was blocked by the user');
    const seconds = this.secondsToWait(chat, chat.startsWith('#') ? GAP_MS.group : GAP_MS.own);
    if (seconds > 0) throw new Refusal(429, `Too Many Requests: retry after ${seconds}`, seconds);
    return chat;
  }

  #shown(given: Parameters): Pick<BotMessage, 'text' | 'buttons' | 'active'> {
    const { text = '', entities = [], parse_mode: mode } = given;
    if (this.refusedText?.test(text)) throw new Refusal(400, 'Bad Request: text must be non-empty');
    if (!text.trim()) throw this.#fault('message text is empty');
    if (!text.isWellFormed()) throw this.#fault('text must be encoded in UTF-8');
    if (text.length > MAX_TEXT_LENGTH) throw this.#fault('message is too long');
    // Stricter than Telegram, which takes these signs where they make well-formed markup.
    if (mode && (mode === 'HTML' ? /[<&]/ : /[_*[`]/).test(text)) throw this.#fault("can't parse entities");
    for (const { offset, length } of entities)
      if (offset + length > text.length || !text.slice(offset, offset + length).isWellFormed())
        throw this.#fault(`can't parse entities: the one at UTF-16 offset ${offset} is cut`);
    const buttons = (given.reply_markup?.inline_keyboard.flat() ?? []).map((key) => ({
      label: key.text,
      data: key.callback_data,
    }));
    if (buttons.some(({ data }) => !data || Buffer.byteLength(data) > MAX_CALLBACK_BYTES))
      throw this.#fault('BUTTON_DATA_INVALID');

    const code = entities.slice(0, MAX_ENTITIES).filter(({ type }) => type === 'code' || type === 'pre');
    const active = [...detect(text), ...entities.filter(({ type }) => type.includes('mention'))]
      .filter(
        (word) =>
          !code.some(
            ({ offset, length }) => offset < word.offset + word.length && word.offset < offset + length,
          ),
      )
      .map(({ offset, length }) => text.slice(offset, offset + length));
    const previews = given.link_preview_options?.is_disabled ? [] : (/https?:\/\/\S+/.exec(text) ?? []);
    return { text, buttons, active: [...active, ...previews] };
  }

  #fault(reason: string): Refusal {
    this.faults.push(reason);
    return new Refusal(400, `Bad Request: ${reason}`);
  }

  #push(update: object): void {
    this.#updates.push(update);
    this.#poll?.end();
  }

  /** A photo comes in several sizes, with no name. */
  #attach(file: FakeFile): object {
    const sizeOf = (each: FakeFile): object => {
      const id = String(this.#files.push(each) - 1);
      return { file_id: id, file_unique_id: id, file_size: each.bytes.length };
    };
    return file.mediaType === 'image/jpeg'
      ? { photo: [sizeOf({ ...file, bytes: Buffer.from('a thumbnail') }), sizeOf(file)] }
      : { document: { ...sizeOf(file), file_name: file.name, mime_type: file.mediaType } };
  }

  #user(name: string): object {
    return { id: this.numberOf(name), is_bot: false, first_name: name, username: name };
  }

  #chat(name: string): { id: number; type: string } {
    return name.startsWith('#')
      ? { id: -this.numberOf(name), type: 'supergroup' }
      : { id: this.numberOf(name), type: 'private' };
  }

  #wireOf({ id, chat, text }: BotMessage): object {
    return { message_id: Number(id), from: this.#bot, chat: this.#chat(chat), date: 1, text };
  }

  #newTokens(): FakePlatform['tokens'] {
    return { bot: `${this.#bot.id}:${randomBytes(26).toString('base64url')}`, app: '' };
  }
}

function detect(text: string): Entity[] {
  return Object.entries(DETECTED).flatMap(([type, pattern]) =>
    [...text.matchAll(pattern)].map(({ 0: word, index }) => ({ type, offset: index, length: word.length })),
  );
}

export async function startFakeTelegram(): Promise<FakeTelegram> {
  return new FakeTelegram(await listenOnLoopback());
}
