// Telegram's Bot API, by long polling.
import type { BotTokens } from '@coppice/protocol';
import { Api, type ApiClientOptions, GrammyError, HttpError } from 'grammy';
import type { Document, Message, MessageEntity, Update, User } from 'grammy/types';
import { type Span, spansOf } from './chat-text';
import type { Network } from './network';
import {
  ADD_AGAIN,
  type Bot,
  type IncomingFile,
  MessageRefused,
  type OutgoingMessage,
  type Platform,
  PlatformError,
  type Receiver,
  type Sender,
  splitChatId,
} from './platform';

const API_URL = 'https://api.telegram.org';
const POLL_SECONDS = 30;
const MAX_TEXT_LENGTH = 4096;
const MAX_TOAST_LENGTH = 200;
/** Telegram ignores those past this. */
const MAX_ENTITIES = 100;
/** It allows a message a second in a chat, and 20 a minute in a group. */
const PAUSE_MS = { own: 1000, group: 3000 };
/** What Telegram would turn into a mention, or into a command that a tap sends. It leaves code alone. */
const ACTIVE_WORD = /(?<![\p{L}\p{N}_])(@\w+|(?<![/<>])\/\w+(?:@\w+)?(?![\w/]))/gu;
const ENTITY_TYPES = { bold: 'bold', code: 'code', block: 'pre' } as const;

/** grammY declares a signal of its own, and takes Node's. */
type Signal = NonNullable<Parameters<Api['getMe']>[0]>;

export class Telegram implements Platform {
  readonly maxTextLength: number = MAX_TEXT_LENGTH;
  readonly #api: Api;
  readonly #filesUrl: string;
  readonly #network: Network;

  constructor({ bot }: BotTokens, apiUrl: string, network: Network) {
    this.#network = network;
    const apiRoot = apiUrl || API_URL;
    this.#api = new Api(bot, {
      apiRoot,
      timeoutSeconds: 2 * POLL_SECONDS,
      fetch: fetchForGrammy(network) as unknown as ApiClientOptions['fetch'],
    });
    this.#filesUrl = `${apiRoot}/file/bot${bot}`;
  }

  pauseMsFor(chatId: string): number {
    return chatId.startsWith('-') ? PAUSE_MS.group : PAUSE_MS.own;
  }

  async identify(signal: AbortSignal): Promise<Bot> {
    const { id, username } = await explained(this.#api.getMe(signal as Signal));
    return { id: String(id), name: username };
  }

  async listen(bot: Bot, receiver: Receiver, signal: AbortSignal): Promise<void> {
    // Asking for a later offset is what acknowledges an update.
    for (let offset = 0, timeout = 0; ; timeout = POLL_SECONDS) {
      const wanted = { offset, timeout, allowed_updates: ['message', 'callback_query'] as const };
      const updates = await explained(this.#api.getUpdates(wanted, signal as Signal));
      receiver.connected();
      // A chat's updates are taken in turn. A failure skips the later ones, so they keep their order when all come again.
      const chats = new Map<number | undefined, Promise<void>>();
      for (const update of updates) {
        const chat = (update.message ?? update.callback_query?.message)?.chat.id;
        chats.set(
          chat,
          (chats.get(chat) ?? Promise.resolve()).then(() => this.#receive(update, bot, receiver, signal)),
        );
      }
      const outcomes = await Promise.allSettled(chats.values());
      for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
      offset = (updates.at(-1)?.update_id ?? offset - 1) + 1;
    }
  }

  async send(chatId: string, message: OutgoingMessage, signal: AbortSignal): Promise<string> {
    const { chat, thread } = splitChatId(chatId);
    const { text, entities } = withEntities(message);
    const rows = message.buttons?.map(({ label, data }) => [{ text: label, callback_data: data }]);
    const options = {
      entities,
      link_preview_options: { is_disabled: true },
      ...(thread && { message_thread_id: Number(thread) }),
      ...(rows && { reply_markup: { inline_keyboard: rows } }),
    };
    return String((await explained(this.#api.sendMessage(chat, text, options, signal as Signal))).message_id);
  }

  async replace(chatId: string, messageId: string, plain: string, signal: AbortSignal): Promise<void> {
    const { text, entities } = withEntities({ text: plain });
    const options = { entities, link_preview_options: { is_disabled: true } };
    await explained(
      this.#api.editMessageText(splitChatId(chatId).chat, Number(messageId), text, options, signal as Signal),
    );
  }

  async #receive(
    { message, callback_query: query }: Update,
    bot: Bot,
    receiver: Receiver,
    signal: AbortSignal,
  ): Promise<void> {
    if (query?.message && query.data) {
      const said = await receiver.press({
        ...senderOf(query.message, query.from),
        data: query.data,
      });
      const toast = said ? { text: said.slice(0, MAX_TOAST_LENGTH).toWellFormed() } : {};
      // It is refused for a press that is a few minutes old, which has counted all the same.
      await this.#api.answerCallbackQuery(query.id, toast, signal as Signal).catch(() => undefined);
    }
    if (!message?.from || message.from.is_bot || !hasContent(message)) return;
    const { text, isAddressed } = withoutName(message, bot);
    const replied = message.reply_to_message;
    const isReplyToBot = String(replied?.from?.id) === bot.id;
    const { from } = message;
    const isOwnChat = message.chat.type === 'private';
    if (!isOwnChat && !isReplyToBot && !isAddressed) return;
    await receiver.message({
      ...senderOf(message, from),
      isOwnChat,
      readUserName: () => Promise.resolve(from.username ?? from.first_name),
      id: `${message.chat.id}:${message.message_id}`,
      text,
      files: this.#filesOf(message),
      repliesTo: isReplyToBot ? String(replied?.message_id) : undefined,
    });
  }

  #filesOf(message: Message): IncomingFile[] {
    const document: Document | undefined =
      message.document ?? message.video ?? message.audio ?? message.voice;
    // The sizes of a photo come smallest first.
    const file = document ?? message.photo?.at(-1);
    if (!file) return [];
    const open = async (signal: AbortSignal): Promise<Response> => {
      const { file_path: path } = await explained(this.#api.getFile(file.file_id, signal as Signal));
      return this.#network.fetch(`${this.#filesUrl}/${path}`, { signal });
    };
    const [name, mediaType] = document
      ? [document.file_name ?? 'file', document.mime_type]
      : ['photo.jpg', 'image/jpeg'];
    return [{ name, mediaType, sizeBytes: file.file_size ?? 0, open }];
  }
}

/** In place of grammY's node-fetch, which knows a signal by its class's name, and so refuses one in the bundle. */
function fetchForGrammy({ fetch }: Network): (url: string, init: RequestInit) => Promise<Response> {
  return (url, { method, headers, body, signal }) => {
    const ending = new AbortController();
    signal?.addEventListener('abort', () => ending.abort());
    if (signal?.aborted) ending.abort();
    return fetch(url, { method, headers, body, signal: ending.signal, redirect: 'error' });
  };
}

/** Telegram marks where a text names the bot, as in `@bot` or `/help@bot`. The same letters in code don't count. */
function withoutName(message: Message, bot: Bot): { text: string; isAddressed: boolean } {
  const written = message.text ?? message.caption ?? '';
  const name = `@${bot.name}`.toLowerCase();
  const found = (message.entities ?? message.caption_entities ?? []).find(
    ({ type, offset, length }) =>
      (type === 'mention' || type === 'bot_command') &&
      written
        .slice(offset, offset + length)
        .toLowerCase()
        .endsWith(name),
  );
  if (!found) return { text: written.trim(), isAddressed: false };
  const end = found.offset + found.length;
  return { text: (written.slice(0, end - name.length) + written.slice(end)).trim(), isAddressed: true };
}

/** Not a notice such as "joined the group". What has neither text nor a file gets an answer that says so. */
function hasContent({
  text,
  photo,
  document,
  voice,
  audio,
  video,
  video_note: note,
  sticker,
}: Message): boolean {
  return Boolean(text ?? photo ?? document ?? voice ?? audio ?? video ?? note ?? sticker);
}

function senderOf(
  { chat, is_topic_message: isInTopic, message_thread_id: thread }: Message,
  user: User,
): Sender {
  return {
    chatId: isInTopic ? `${chat.id}/${thread}` : String(chat.id),
    userId: String(user.id),
  };
}

/** Entities and no parse mode, so that no text can fail to parse. */
function withEntities({ text: given, isMarkdown }: OutgoingMessage): {
  text: string;
  entities: MessageEntity[];
} {
  const spans: Span[] = isMarkdown ? spansOf(given) : [{ style: 'plain', text: given }];
  const text = spans.map((span) => span.text).join('');
  const styles = spans.flatMap((span) => Array<Span['style']>(span.text.length).fill(span.style));
  // These are found in the text as it is shown, since `**@**name` makes one too.
  for (const { 0: word, index } of text.matchAll(ACTIVE_WORD))
    if (styles[index] !== 'block') styles.fill('code', index, index + word.length);
  const entities: MessageEntity[] = [];
  for (const [offset, style] of styles.entries()) {
    if (style === 'plain') continue;
    const last = entities.at(-1);
    if (last && style === styles[offset - 1]) last.length++;
    else entities.push({ type: ENTITY_TYPES[style], offset, length: 1 });
  }
  return {
    text,
    entities: entities.length > MAX_ENTITIES ? [{ type: 'pre', offset: 0, length: text.length }] : entities,
  };
}

async function explained<Result>(call: Promise<Result>): Promise<Result> {
  try {
    return await call;
  } catch (error) {
    // The cause of an HttpError has the URL, and so the token.
    if (error instanceof HttpError) {
      const code = (error.error as { cause?: { code?: string } } | undefined)?.cause?.code;
      throw new PlatformError(`Telegram can't be reached${code ? ` (${code})` : ''}.`, { retryable: true });
    }
    if (!(error instanceof GrammyError)) throw error;
    const { error_code: status, description, parameters } = error;
    if (status === 401 || status === 404)
      throw new PlatformError(`Telegram refuses the bot's token: it is wrong, or was revoked. ${ADD_AGAIN}`, {
        retryable: false,
      });
    if (status === 400 && error.method === 'sendMessage')
      throw new MessageRefused(`Telegram says: ${description}.`);
    const advice = status === 409 ? " Another program gets this bot's messages, or it has a webhook." : '';
    throw new PlatformError(`Telegram says: ${description}.${advice}`, {
      retryable: status === 409 || status === 429 || status >= 500,
      retryAfterMs: (parameters.retry_after ?? 0) * 1000,
    });
  }
}
