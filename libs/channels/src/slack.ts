// Slack, in socket mode.
import type { BotTokens } from '@coppice/protocol';
import { type Logger, unlessAborted } from '@coppice/runtime';
import { SocketModeClient } from '@slack/socket-mode';
import {
  type KnownBlock,
  type Logger as SlackLogger,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
  type WebClientOptions,
} from '@slack/web-api';
import { spansOf } from './chat-text';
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
  splitChatId,
} from './platform';

/** Slack's limit for a section block, which a message with buttons uses. */
const MAX_TEXT_LENGTH = 3000;
const MAX_LABEL_LENGTH = 75;
/** Slack allows about a message a second in a channel. */
const PAUSE_MS = 1000;
const TIMEOUT_MS = 30_000;
const TOKEN_ERRORS =
  /^(invalid_auth|not_authed|token_revoked|token_expired|account_inactive|not_allowed_token_type)$/;
const PASSING_ERRORS =
  /^(ratelimited|rate_limited|internal_error|fatal_error|service_unavailable|request_timeout)$/;
const MESSAGE_ERRORS = /^(invalid_blocks|msg_too_long|msg_blocks_too_long|no_text)$/;
const MARKS = { plain: ['', ''], bold: ['*', '*'], code: ['`', '`'], block: ['```\n', '\n```'] } as const;
/** Without these, Slack would find names in the text, and fetch the pages that it links to. */
const AS_TEXT = { parse: 'none', link_names: false, unfurl_links: false, unfurl_media: false } as const;

interface SlackFile {
  readonly name?: string;
  readonly mimetype?: string;
  readonly size?: number;
  readonly url_private_download?: string;
}

interface MessageEvent {
  readonly type: string;
  readonly subtype?: string;
  readonly channel: string;
  readonly channel_type?: string;
  readonly user?: string;
  readonly bot_id?: string;
  readonly text?: string;
  readonly ts: string;
  readonly thread_ts?: string;
  readonly files?: SlackFile[];
}

interface Envelope {
  readonly type: string;
  readonly body: {
    readonly event?: MessageEvent;
    readonly user?: { readonly id: string };
    readonly channel?: { readonly id: string };
    readonly message?: { readonly thread_ts?: string };
    readonly actions?: { readonly value?: string }[];
  };
  readonly ack: () => Promise<void>;
}

export class Slack implements Platform {
  readonly maxTextLength: number = MAX_TEXT_LENGTH;
  readonly #tokens: BotTokens;
  readonly #options: WebClientOptions;
  readonly #web: WebClient;
  readonly #network: Network;
  readonly #log: Logger;

  constructor(tokens: BotTokens, apiUrl: string, network: Network, log: Logger) {
    this.#network = network;
    this.#tokens = tokens;
    this.#log = log;
    // The channel does all waiting and retrying.
    this.#options = {
      ...(apiUrl && { slackApiUrl: `${apiUrl}/` }),
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
      timeout: TIMEOUT_MS,
      fetch: network.fetch,
    };
    this.#web = new WebClient(tokens.bot, { ...this.#options, logger: SILENT });
  }

  pauseMsFor(): number {
    return PAUSE_MS;
  }

  async identify(signal: AbortSignal): Promise<Bot> {
    const { user_id: id = '', user: name = '' } = await explained(this.#web.auth.test(), signal);
    const app = new WebClient(this.#tokens.app, { ...this.#options, logger: SILENT });
    await explained(app.apps.connections.open(), signal, 'app-level');
    return { id, name };
  }

  async listen(bot: Bot, receiver: Receiver, signal: AbortSignal): Promise<void> {
    // The socket needs only the other token, so a channel that can't answer would pass for online.
    await explained(this.#web.auth.test(), signal);
    // Its own reconnecting would end the process on a revoked token, with a rejection that nobody can catch.
    const socket = new SocketModeClient({
      appToken: this.#tokens.app,
      autoReconnectEnabled: false,
      clientOptions: { ...this.#options },
      dispatcher: this.#network.dispatcher,
      logger: SILENT,
    });
    const receiving = new Set<Promise<unknown>>();
    socket.on('slack_event', (envelope: Envelope) => {
      const received: Promise<unknown> = this.#receive(envelope, bot, receiver, signal)
        .then(() => envelope.ack())
        .catch((error: unknown) =>
          this.#log.debug({ err: error }, 'An event is left for Slack to send again'),
        )
        .finally(() => receiving.delete(received));
      receiving.add(received);
    });
    const closed = new Promise((resolve) => socket.once('disconnected', resolve));
    try {
      await explained(socket.start(), signal, 'app-level');
      receiver.connected();
      await unlessAborted(closed, signal);
    } finally {
      void socket.disconnect();
      await Promise.all(receiving);
    }
  }

  async send(chatId: string, message: OutgoingMessage, signal: AbortSignal): Promise<string> {
    const { chat: channel, thread } = splitChatId(chatId);
    const { isMarkdown = false } = message;
    const text = isMarkdown ? mrkdwnOf(message.text) : escape(message.text);
    const blocks = blocksOf(message);
    const request = { ...AS_TEXT, channel, text, mrkdwn: isMarkdown, ...(blocks && { blocks }) };
    const sending = thread
      ? this.#web.chat.postMessage({ ...request, thread_ts: thread })
      : this.#web.chat.postMessage(request);
    return (await explained(sending, signal)).ts ?? '';
  }

  async replace(chatId: string, ts: string, text: string, signal: AbortSignal): Promise<void> {
    const request = { channel: splitChatId(chatId).chat, ts, text: escape(text), blocks: [sectionOf(text)] };
    await explained(this.#web.chat.update({ ...request, parse: 'none', link_names: false }), signal);
  }

  async #receive({ type, body }: Envelope, bot: Bot, receiver: Receiver, signal: AbortSignal): Promise<void> {
    const { event, user, channel, message, actions } = body;
    const data = actions?.[0]?.value;
    if (type === 'interactive' && user && channel && data) {
      const chatId = [channel.id, message?.thread_ts].filter(Boolean).join('/');
      const said = await receiver.press({ chatId, userId: user.id, data });
      const told = {
        channel: channel.id,
        user: user.id,
        text: escape(said),
        ...(message?.thread_ts && { thread_ts: message.thread_ts }),
      };
      if (said) void this.#web.chat.postEphemeral(told).catch(() => undefined);
    }
    if (type !== 'events_api' || !event?.user || event.bot_id || event.user === bot.id) return;
    if (event.subtype && event.subtype !== 'file_share' && event.subtype !== 'thread_broadcast') return;
    const isOwnChat = event.type === 'message' && event.channel_type === 'im';
    if (!isOwnChat && event.type !== 'app_mention') return;
    // In a channel, a message begins a thread. In a person's own chat, the bot's messages have threads to reply in.
    const thread = event.thread_ts ?? (isOwnChat ? undefined : event.ts);
    const userId = event.user;
    await receiver.message({
      chatId: [event.channel, thread].filter(Boolean).join('/'),
      isOwnChat,
      userId,
      readUserName: () => this.#nameOf(userId, signal),
      id: `${event.channel}:${event.ts}`,
      text: plainTextOf((event.text ?? '').replace(new RegExp(`<@${bot.id}(\\|[^>]*)?>`, 'g'), '')).trim(),
      files: (event.files ?? []).map((file) => this.#fileOf(file)),
      repliesTo: isOwnChat ? event.thread_ts : undefined,
    });
  }

  /** Their id will do, if the app lacks the scope. */
  #nameOf(user: string, signal: AbortSignal): Promise<string> {
    return explained(this.#web.users.info({ user }), signal).then(
      (info) => info.user?.name ?? user,
      () => user,
    );
  }

  #fileOf({
    name = 'file',
    mimetype,
    size = 0,
    url_private_download: address = '',
  }: SlackFile): IncomingFile {
    const open = async (signal: AbortSignal): Promise<Response> => {
      // A file that is kept elsewhere has that place's address, which mustn't get the token.
      const url = URL.parse(address);
      const isSlacks = url?.protocol === 'https:' && url.hostname.endsWith('.slack.com');
      if (!url || !(isSlacks || url.origin === new URL(this.#web.slackApiUrl).origin))
        throw new PlatformError("It isn't kept on Slack.", { retryable: false });
      const response = await this.#network.fetch(url, {
        signal,
        headers: { authorization: `Bearer ${this.#tokens.bot}` },
      });
      // Without the scope, Slack answers with its page for signing in.
      if (response.redirected && !response.url.includes('/files'))
        throw new PlatformError('The Slack app lacks the scope files:read.', { retryable: false });
      return response;
    };
    return { name, mediaType: mimetype, sizeBytes: size, open };
  }
}

/** Slack's own log would go to the console. */
const SILENT: SlackLogger = {
  debug: () => undefined,
  info: () => undefined,
  warn: () => undefined,
  error: () => undefined,
  setLevel: () => undefined,
  setName: () => undefined,
  getLevel: () => LogLevel.ERROR,
};

/** Every mention and every command for Slack begins with `<`. */
function escape(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

function mrkdwnOf(markdown: string): string {
  return spansOf(markdown)
    .map(({ style, text }) => MARKS[style][0] + escape(text) + MARKS[style][1])
    .join('');
}

/** As the person typed it. Slack has wrapped each link and each channel's name. */
function plainTextOf(text: string): string {
  return text
    .replace(/<([^|>]*)(?:\|([^>]*))?>/g, (_, target: string, label?: string) => {
      if (/^[#@!]/.test(target)) return label ? target.charAt(0) + label : target;
      return !label ? target : target.endsWith(label) ? label : `${label} (${target})`;
    })
    .replaceAll('&lt;', '<')
    .replaceAll('&gt;', '>')
    .replaceAll('&amp;', '&');
}

function sectionOf(text: string): KnownBlock {
  return { type: 'section', text: { type: 'plain_text', text, emoji: false } };
}

function blocksOf({ text, buttons }: OutgoingMessage): KnownBlock[] | undefined {
  const elements = buttons?.map(({ label, data }) => ({
    type: 'button' as const,
    action_id: data,
    value: data,
    text: {
      type: 'plain_text' as const,
      text: label.slice(0, MAX_LABEL_LENGTH).toWellFormed(),
      emoji: false,
    },
  }));
  return elements && [sectionOf(text), { type: 'actions', elements }];
}

async function explained<Result>(
  call: Promise<Result>,
  signal: AbortSignal,
  token = "bot's",
): Promise<Result> {
  try {
    return await unlessAborted(call, signal);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof WebAPIRateLimitedError)
      throw new PlatformError('Slack limits the rate.', {
        retryable: true,
        retryAfterMs: error.retryAfter * 1000,
      });
    if (error instanceof WebAPIPlatformError) {
      const { error: code, needed } = error.data as { error: string; needed?: string };
      const message = TOKEN_ERRORS.test(code)
        ? `Slack refuses the ${token} token (${code}). ${ADD_AGAIN}`
        : `Slack says: ${code}.${needed ? ` The app needs the scope ${needed}.` : ''}`;
      if (MESSAGE_ERRORS.test(code)) throw new MessageRefused(message);
      throw new PlatformError(message, { retryable: PASSING_ERRORS.test(code) });
    }
    const status = error instanceof WebAPIHTTPError ? ` (HTTP ${error.statusCode})` : '';
    // A socket that closes before Slack's greeting rejects with nothing.
    if (status || error instanceof WebAPIRequestError || !error)
      throw new PlatformError(`Slack can't be reached${status}.`, { retryable: true });
    throw error;
  }
}
