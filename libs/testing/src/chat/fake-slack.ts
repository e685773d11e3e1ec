// Slack's Web API and socket mode on loopback, after https://docs.slack.dev.
import { randomBytes, randomUUID } from 'node:crypto';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { type WebSocket, WebSocketServer } from 'ws';
import { listenOnLoopback, sendJson } from '../loopback-server';
import { type BotMessage, type FakeFile, FakePlatform, type Writing } from './fake-platform';

const ACKNOWLEDGE_MS = 3000;
/** After the last of these, an event is dropped. A button's press is never sent again. */
const RETRY_PAUSES_MS = [0, 60_000, 300_000];
const GAP_MS = 1000;
const PING_MS = 5000;
const MAX_LENGTH = { text: 40_000, updatedText: 4000, section: 3000, label: 75, value: 2000, actionId: 255 };
const MAX_BUTTONS = 25;

interface TextObject {
  readonly type: 'plain_text' | 'mrkdwn';
  readonly text: string;
  readonly verbatim?: boolean;
}

interface Block {
  readonly text?: TextObject;
  readonly elements?: { readonly text: TextObject; readonly value: string; readonly action_id: string }[];
}

type Arguments = Partial<Record<string, string>>;

interface Delivery {
  readonly type: 'events_api' | 'interactive';
  readonly payload: object;
  retries: number;
  /** Set while it waits to be acknowledged. */
  envelopeId?: string | undefined;
  timer?: NodeJS.Timeout;
}

/** Its message is Slack's code for the error. */
class Refusal extends Error {
  constructor(
    code: string,
    readonly retryAfterSeconds = 0,
  ) {
    super(code);
  }
}

export class FakeSlack extends FakePlatform {
  readonly name = 'slack';
  readonly apiUrl: string = `${this.origin}/api`;
  tokens: FakePlatform['tokens'] = newTokens();

  readonly #botId = `U${randomBytes(5).toString('hex').toUpperCase()}`;
  readonly #sockets = new WebSocketServer({ noServer: true });
  readonly #tickets = new Set<string>();
  readonly #pending = new Set<Delivery>();
  readonly #events: object[] = [];
  readonly #files: FakeFile[] = [];
  #lastTs = 0;

  constructor(server: Server) {
    super(server);
    server.on('upgrade', (request, socket, head) => {
      if (this.#tickets.delete(request.url ?? ''))
        this.#sockets.handleUpgrade(request, socket, head, (client) => this.#greet(client));
      else socket.destroy();
    });
  }

  get unacknowledged(): number {
    return this.#pending.size;
  }

  get connections(): number {
    return [...this.#sockets.clients].filter((client) => client.readyState === client.OPEN).length;
  }

  /** The app has subscribed to `message.im`, `message.channels` and `app_mention`, so a mention in a channel comes twice. */
  write(person: string, typed: string, { group, mentionsBot, replyTo, file }: Writing = {}): void {
    const chat = group ?? replyTo?.chat ?? person;
    const escaped = typed
      .replaceAll('&', '&amp;')
      .replaceAll('<', '&lt;')
      .replaceAll('>', '&gt;')
      .replace(/https?:\/\/\S+/g, '<$&>');
    const message = {
      user: `U${this.numberOf(person)}`,
      channel: this.#idOf(chat),
      ts: this.#newTs(),
      text: mentionsBot ? `<@${this.#botId}> ${escaped}` : escaped,
      ...(replyTo && { thread_ts: replyTo.thread ?? replyTo.id }),
      ...(file && { files: [this.#attach(file)] }),
    };
    const isChannel = chat.startsWith('#');
    this.#emit({
      ...message,
      type: 'message',
      channel_type: isChannel ? 'channel' : 'im',
      ...(file && { subtype: 'file_share' }),
    });
    if (isChannel && mentionsBot) this.#emit({ ...message, type: 'app_mention' });
  }

  press(person: string, { id, chat, thread }: BotMessage, { data }: BotMessage['buttons'][number]): void {
    const payload = {
      type: 'block_actions',
      user: { id: `U${this.numberOf(person)}`, username: person },
      channel: { id: this.#idOf(chat) },
      message: { ts: id, thread_ts: thread },
      actions: [{ type: 'button', value: data }],
    };
    this.#deliver({ type: 'interactive', payload, retries: 0 });
  }

  sendAgain(first: number): void {
    for (const payload of this.#events.slice(first))
      this.#deliver({ type: 'events_api', payload, retries: 1 });
  }

  /** As if the minutes until each event's next retry had passed. */
  skipRetryPauses(): void {
    for (const delivery of this.#pending) if (!delivery.envelopeId) this.#deliver(delivery);
  }

  /** Slack does this every few hours. */
  refreshConnections(): void {
    for (const client of this.#sockets.clients)
      client.send(JSON.stringify({ type: 'disconnect', reason: 'refresh_requested' }));
  }

  revoke(): void {
    this.tokens = newTokens();
    for (const client of this.#sockets.clients) client.terminate();
  }

  override stop(): Promise<void> {
    for (const { timer } of this.#pending) clearTimeout(timer);
    for (const client of this.#sockets.clients) client.terminate();
    return super.stop();
  }

  protected answer({ url = '', headers }: IncomingMessage, body: string, response: ServerResponse): void {
    const given: Arguments = Object.fromEntries(new URLSearchParams(body));
    const token = headers.authorization?.replace('Bearer ', '') ?? given['token'];
    // Without the token, a file's address leads to the page for signing in.
    if (url.startsWith('/files-pri/') && token !== this.tokens.bot)
      return void response.writeHead(302, { location: '/' }).end();
    if (url.startsWith('/files-pri/'))
      return void response.end(this.#files[Number(url.split('/')[2])]?.bytes);
    if (!url.startsWith('/api/')) return void response.end('<html>Sign in</html>');
    try {
      const method = url.slice('/api/'.length);
      if (!token) throw new Refusal('not_authed');
      if (token !== this.tokens.bot && token !== this.tokens.app) throw new Refusal('invalid_auth');
      if ((token === this.tokens.app) !== (method === 'apps.connections.open'))
        throw new Refusal('not_allowed_token_type');
      sendJson(response, 200, { ok: true, ...this.#call(method, given) });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.retryAfterSeconds > 0) response.setHeader('retry-after', error.retryAfterSeconds);
      sendJson(response, error.retryAfterSeconds > 0 ? 429 : 200, { ok: false, error: error.message });
    }
  }

  #call(method: string, given: Arguments): object {
    const { channel, ts, text = '', thread_ts: thread } = given;
    switch (method) {
      case 'auth.test':
        return { user_id: this.#botId, user: 'agent', bot_id: 'B1', team_id: 'T1' };
      case 'apps.connections.open': {
        const path = `/link/?ticket=${randomUUID()}`;
        this.#tickets.add(path);
        return { url: this.origin.replace('http', 'ws') + path };
      }
      case 'users.info':
        return { user: { id: given['user'], name: this.nameOf(Number(given['user']?.slice(1))) } };
      case 'chat.postMessage': {
        const [chat, shown] = [this.#writableChat(channel), this.#shown({ parse: 'none', ...given })];
        const id = this.#newTs();
        this.messages.push({ id, chat, thread, ...shown });
        // An app hears its own messages too.
        const echo = {
          type: 'message',
          channel,
          channel_type: chat.startsWith('#') ? 'channel' : 'im',
          ts: id,
          thread_ts: thread,
        };
        this.#emit({ ...echo, user: this.#botId, bot_id: 'B1', text });
        return { channel, ts: id };
      }
      case 'chat.update': {
        const chat = this.#writableChat(channel);
        const message = this.messages.find((each) => each.chat === chat && each.id === ts);
        if (!message) throw this.#fault('message_not_found');
        if (text.length > MAX_LENGTH.updatedText) throw this.#fault('msg_too_long');
        // It keeps its blocks unless it is given others.
        const shown = this.#shown({ parse: 'client', unfurl_media: 'false', ...given });
        if (given['blocks'] || message.buttons.length === 0) Object.assign(message, shown);
        this.#emit({
          type: 'message',
          subtype: 'message_changed',
          channel,
          channel_type: 'im',
          ts: this.#newTs(),
          message: { ts, text },
        });
        return { channel, ts };
      }
      case 'chat.postEphemeral':
        this.toasts.push(unescape(text));
        return { message_ts: this.#newTs() };
      default:
        throw this.#fault('unknown_method');
    }
  }

  #writableChat(id = ''): string {
    const chat = this.nameOf(Number(id.slice(1)));
    if (!chat || this.#idOf(chat) !== id) throw this.#fault('channel_not_found');
    const seconds = this.secondsToWait(chat, GAP_MS);
    if (seconds > 0) throw new Refusal('ratelimited', seconds);
    return chat;
  }

  #shown(given: Arguments): Pick<BotMessage, 'text' | 'buttons' | 'active'> {
    const { text = '', parse, link_names: linkNames = '' } = given;
    const blocks = JSON.parse(given['blocks'] ?? '[]') as Block[];
    const sections = blocks.flatMap((block) => block.text ?? []);
    const elements = blocks.flatMap((block) => block.elements ?? []);
    if (this.refusedText?.test(text)) throw new Refusal('no_text');
    if (!text.trim() && blocks.length === 0) throw this.#fault('no_text');
    // Slack would cut it short.
    if (text.length > MAX_LENGTH.text) throw this.#fault('msg_too_long');
    const fits = (value: string, maxLength: number): boolean => value.length > 0 && value.length <= maxLength;
    const isValid =
      sections.every((section) => fits(section.text, MAX_LENGTH.section)) &&
      elements.length <= MAX_BUTTONS &&
      new Set(elements.map((button) => button.action_id)).size === elements.length &&
      elements.every(
        (button) =>
          fits(button.text.text, MAX_LENGTH.label) &&
          fits(button.value, MAX_LENGTH.value) &&
          fits(button.action_id, MAX_LENGTH.actionId),
      );
    if (!isValid) throw this.#fault('invalid_blocks');

    const unfurls = given['unfurl_links'] === 'true' || given['unfurl_media'] !== 'false';
    const active = [
      ...activeIn(text, parse !== 'none' || ['true', '1'].includes(linkNames)),
      ...sections.flatMap((section) =>
        section.type === 'mrkdwn' ? activeIn(section.text, !section.verbatim) : [],
      ),
      ...(unfurls ? (text.match(/https?:\/\/\S+/g) ?? []) : []),
    ];
    // With blocks, the text is only for a notification.
    const shown = blocks.length > 0 ? sections.map((section) => section.text).join('\n') : unescape(text);
    return {
      text: shown,
      buttons: elements.map((button) => ({ label: button.text.text, data: button.value })),
      active,
    };
  }

  #fault(code: string): Refusal {
    this.faults.push(code);
    return new Refusal(code);
  }

  #greet(client: WebSocket): void {
    const open = this.connections;
    this.mostListeners = Math.max(this.mostListeners, open);
    const pinging = setInterval(() => client.ping(), PING_MS);
    client.on('close', () => clearInterval(pinging));
    client.on('error', () => undefined);
    client.on('message', (data: Buffer) => {
      const { envelope_id: id } = JSON.parse(data.toString()) as { envelope_id: string };
      for (const delivery of this.#pending) {
        if (delivery.envelopeId !== id) continue;
        clearTimeout(delivery.timer);
        this.#pending.delete(delivery);
      }
      this.changed();
    });
    client.send(JSON.stringify({ type: 'hello', num_connections: open, connection_info: { app_id: 'A1' } }));
    this.changed();
  }

  #emit(event: object): void {
    const payload = { type: 'event_callback', team_id: 'T1', event_id: `Ev${this.#events.length}`, event };
    this.#events.push(payload);
    this.#deliver({ type: 'events_api', payload, retries: 0 });
  }

  /** A try counts even if no socket is open. */
  #deliver(delivery: Delivery): void {
    const { type, payload, retries } = delivery;
    clearTimeout(delivery.timer);
    this.#pending.add(delivery);
    delivery.envelopeId = randomUUID();
    const envelope = { envelope_id: delivery.envelopeId, type, payload, accepts_response_payload: false };
    const retry = type === 'events_api' && {
      retry_attempt: retries,
      retry_reason: retries > 0 ? 'timeout' : '',
    };
    [...this.#sockets.clients].at(-1)?.send(JSON.stringify({ ...envelope, ...retry }));
    delivery.timer = setTimeout(() => {
      delivery.envelopeId = undefined;
      const pauseMs = type === 'events_api' ? RETRY_PAUSES_MS[delivery.retries++] : undefined;
      if (pauseMs === undefined) this.#pending.delete(delivery);
      else delivery.timer = setTimeout(() => this.#deliver(delivery), pauseMs);
      this.changed();
    }, ACKNOWLEDGE_MS);
  }

  #attach(file: FakeFile): object {
    const address = `${this.origin}/files-pri/${this.#files.push(file) - 1}/download/${encodeURIComponent(file.name)}`;
    return {
      name: file.name,
      mimetype: file.mediaType,
      size: file.bytes.length,
      url_private_download: address,
    };
  }

  #idOf(chat: string): string {
    return `${chat.startsWith('#') ? 'C' : 'D'}${this.numberOf(chat)}`;
  }

  #newTs(): string {
    return `1700000000.${String(++this.#lastTs).padStart(6, '0')}`;
  }
}

/** Mentions, channels, commands for Slack and links that hide their address. */
function activeIn(text: string, findsNames: boolean): string[] {
  return [...(text.match(/<[^>]+>/g) ?? []), ...(findsNames ? (text.match(/(?<!\w)[@#]\w+/g) ?? []) : [])];
}

function unescape(text: string): string {
  return text.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');
}

function newTokens(): FakePlatform['tokens'] {
  return { bot: `xoxb-${randomUUID()}`, app: `xapp-1-${randomUUID()}` };
}

export async function startFakeSlack(): Promise<FakeSlack> {
  return new FakeSlack(await listenOnLoopback());
}
