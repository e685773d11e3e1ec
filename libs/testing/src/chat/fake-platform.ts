// What the fake chat platforms share: what people do there, and what they see of the bot.
import { EventEmitter, once } from 'node:events';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { describeError } from '@coppice/protocol';
import { originOf, stopServer } from '../loopback-server';

/** Both platforms allow a message a second in a chat, and short bursts. */
const BURST_MESSAGES = 3;
const PATIENCE_MS = 90_000;

/** A message of the bot's, as a person sees it. */
export interface BotMessage {
  readonly id: string;
  /** The name of the person whose own chat it is, or `#` and that of the group. */
  readonly chat: string;
  readonly thread: string | undefined;
  text: string;
  buttons: { readonly label: string; readonly data: string }[];
  /** What the platform has made into a mention, a command or a link's preview. */
  active: string[];
}

export interface FakeFile {
  readonly name: string;
  readonly mediaType: string;
  readonly bytes: Buffer;
}

export interface Writing {
  /** `#` and a name. Unset for the person's own chat with the bot. */
  readonly group?: string;
  readonly mentionsBot?: boolean;
  readonly replyTo?: BotMessage;
  readonly file?: FakeFile;
}

export abstract class FakePlatform {
  abstract readonly name: 'telegram' | 'slack';
  /** What `--api-url` takes. */
  abstract readonly apiUrl: string;
  abstract tokens: { readonly bot: string; readonly app: string };
  /** What is still to be acknowledged. */
  abstract readonly unacknowledged: number;

  readonly messages: BotMessage[] = [];
  /** What only the person who pressed a button was told. */
  readonly toasts: string[] = [];
  /** Requests that broke a rule of the platform's. A test that ends with one has found a bug. */
  readonly faults: string[] = [];
  /** How many messages were answered with 429, and how many of those came too fast. */
  readonly limited = { all: 0, tooFast: 0 };
  /** Every so many messages, one is answered with 429 however slowly it came. */
  limitEvery: number = Infinity;
  /** The platform won't take a message whose text matches. */
  refusedText: RegExp | undefined;
  /** The most connections that have waited for messages at one time. */
  mostListeners = 0;

  protected readonly server: Server;
  protected readonly origin: string;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #read = new Set<BotMessage>();
  readonly #names: string[] = [];
  /** By chat: when its allowance will be whole again, and when the wait that it was told of ends. */
  readonly #rates = new Map<string, { wholeAtMs: number; waitEndsAtMs: number }>();
  #tries = 0;

  constructor(server: Server) {
    this.server = server;
    this.origin = originOf(server);
    server.on('request', (request, response) => {
      buffer(request)
        .then((body) => this.answer(request, body.toString(), response))
        .catch((error: unknown) => {
          if (request.complete) this.faults.push(describeError(error));
          response.destroy();
        })
        .finally(() => this.changed());
    });
  }

  abstract write(person: string, text: string, writing?: Writing): void;
  /** `button` may be one that the message has lost, as on a phone that was offline. */
  abstract press(person: string, message: BotMessage, button: BotMessage['buttons'][number]): void;
  /** Sends each event from that one on once more, as if its acknowledgement had been lost. */
  abstract sendAgain(first: number): void;
  /** The bot gets new tokens, and the old ones stop working. */
  abstract revoke(): void;
  protected abstract answer(
    request: IncomingMessage,
    body: string,
    response: ServerResponse,
  ): Promise<void> | void;

  async until<Found>(find: () => Found | undefined | false): Promise<Found> {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    for (;;) {
      const found = find();
      if (found) return found;
      await once(this.#changes, 'change', { signal }).catch((cause: unknown) => {
        const seen = JSON.stringify([this.messages.slice(-10), this.toasts, this.faults]).slice(0, 4000);
        throw new Error(`${this.name} waited in vain for ${String(find)}, and has ${seen}`, { cause });
      });
    }
  }

  /** The oldest message in that chat, or its threads, that this hasn't returned yet. */
  async next(chat: string): Promise<BotMessage> {
    const message = await this.until(() =>
      this.messages.find((each) => each.chat === chat && !this.#read.has(each)),
    );
    this.#read.add(message);
    return message;
  }

  textsIn(chat: string): string[] {
    return this.messages.filter((message) => message.chat === chat).map(({ text }) => text);
  }

  stop(): Promise<void> {
    return stopServer(this.server);
  }

  protected changed(): void {
    this.#changes.emit('change');
  }

  /** From 1 up, for people and groups alike. */
  protected numberOf(name: string): number {
    if (!this.#names.includes(name)) this.#names.push(name);
    return this.#names.indexOf(name) + 1;
  }

  protected nameOf(number: number): string | undefined {
    return this.#names[number - 1];
  }

  /** Counts a message to a chat. Returns the seconds to wait, or 0 if it may pass. */
  protected secondsToWait(chat: string, gapMs: number): number {
    const nowMs = performance.now();
    const rate = this.#rates.get(chat) ?? { wholeAtMs: 0, waitEndsAtMs: 0 };
    this.#rates.set(chat, rate);
    const isTooFast = nowMs < rate.waitEndsAtMs || rate.wholeAtMs - nowMs > (BURST_MESSAGES - 1) * gapMs;
    if (!isTooFast && ++this.#tries % this.limitEvery !== 0) {
      rate.wholeAtMs = Math.max(rate.wholeAtMs, nowMs) + gapMs;
      return 0;
    }
    this.limited.all++;
    if (isTooFast) this.limited.tooFast++;
    // Longer than the usual gap, so that a client that ignores it shows.
    const seconds = gapMs / 1000 + 1;
    rate.waitEndsAtMs = nowMs + seconds * 1000;
    return seconds;
  }
}
