// A channel: a bot on a chat platform, whose chats are sessions. It keeps nothing of its own. Messages become stored
// inputs, and replies go out from stored cursors.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { watchProfile } from '@coppice/client/in-process';
import { ChatPlatform, CoppiceError, describeError, hasProblem, ProblemCode } from '@coppice/protocol';
import { KeyedMutex, type Logger, silentLogger } from '@coppice/runtime';
import { type Channel, type ChannelOptions, readerOf } from './channel';
import { Inbox } from './inbox';
import { networkOf } from './network';
import { sendDueTasks, sendNotices } from './notices';
import { catchUp } from './outbox';
import {
  ADD_AGAIN,
  type Bot,
  type ButtonPress,
  type IncomingMessage,
  type Platform,
  PlatformError,
} from './platform';
import { Poster } from './poster';

const CHECK_TIMEOUT_MS = 20_000;
const FIND_PAUSE_MS = 100;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 30_000;
/** After the platform has refused the token, or a chat. */
const REFUSED_RETRY_MS = 60_000;

export interface RunningChannel {
  /** Looks for what there is to send. It also does so whenever a session of its profile changes. */
  deliver(): void;
  stop(): Promise<void>;
}

type BotAccess = Pick<ChannelOptions, 'channel' | 'tokens' | 'env'>;

/** Each platform's library is loaded only for a channel on it. */
async function openPlatform({ channel, tokens, env }: BotAccess, log: Logger): Promise<Platform> {
  const network = networkOf(env);
  return channel.platform === ChatPlatform.SLACK
    ? new (await import('./slack')).Slack(tokens, channel.apiUrl, network, log)
    : new (await import('./telegram')).Telegram(tokens, channel.apiUrl, network);
}

/** Whose tokens these are. A failure isn't one for the caller's client to retry. */
export async function checkBot(access: BotAccess, signal: AbortSignal): Promise<Bot> {
  const platform = await openPlatform(access, silentLogger);
  return platform
    .identify(AbortSignal.any([signal, AbortSignal.timeout(CHECK_TIMEOUT_MS)]))
    .catch((error: unknown) => {
      const reason =
        error instanceof PlatformError
          ? error.message.replace(ADD_AGAIN, '').trim()
          : "The platform didn't answer.";
      throw new CoppiceError(ProblemCode.BAD_CONFIG, `${reason} Nothing was saved.`);
    });
}

export async function startChannel(options: ChannelOptions): Promise<RunningChannel> {
  try {
    return new ChannelRunner(options, await openPlatform(options, options.log));
  } catch (error) {
    if (!hasProblem(error, ProblemCode.BAD_CONFIG)) throw error;
    // A wrong variable lasts until a restart. `coppice channel list` shows it, and the other channels go on.
    await options.store.reportChannel({ lease: options.lease, online: false, problem: error.message });
    return { deliver: () => undefined, stop: () => Promise.resolve() };
  }
}

class ChannelRunner implements RunningChannel {
  readonly #channel: Channel;
  readonly #platform: Platform;
  readonly #stopping = new AbortController();
  readonly #loops: Promise<unknown>;
  /** By a chat and its session, or by a person. */
  readonly #deliveries = new Map<string, Promise<void>>();
  /** By a delivery's key: why the platform refuses it, and when to try again. */
  readonly #refusals = new Map<string, { problem: string; untilMs: number }>();
  /** The deliveries that may have begun before the latest change, and so are looked for again. */
  readonly #outdated = new Set<string>();
  /** Undefined while it is connected. */
  #linkProblem: string | undefined = '';
  #reported = '';
  #reporting: Promise<unknown> = Promise.resolve();
  #finding: Promise<void> | undefined;
  #isFindWanted = false;

  constructor(options: ChannelOptions, platform: Platform) {
    const { signal } = this.#stopping;
    // Each chat that waits its turn listens to it.
    setMaxListeners(0, signal);
    const poster = new Poster(platform, options.isHeld, signal);
    const locks = { noticeLocks: new KeyedMutex(), askingLocks: new KeyedMutex() };
    this.#channel = { ...options, ...locks, poster, reader: readerOf(options), signal };
    this.#platform = platform;
    this.#loops = Promise.all([this.#listen(), this.#watch()]);
  }

  deliver(): void {
    this.#isFindWanted = true;
    this.#report();
    this.#finding ??= this.#findDeliveries().finally(() => (this.#finding = undefined));
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([this.#loops, this.#finding]);
    await Promise.all(this.#deliveries.values());
    await this.#reporting;
  }

  async #listen(): Promise<void> {
    const { channel, signal, log } = this.#channel;
    const inbox = new Inbox(this.#channel);
    let retryMs = FIRST_RETRY_MS;
    const receiver = {
      connected: (): void => {
        this.#linkProblem = undefined;
        this.#report();
      },
      message: (message: IncomingMessage): Promise<void> => {
        // Whoever writes has stopped blocking the bot.
        for (const key of this.#refusals.keys())
          if (key.startsWith(`${message.chatId} `)) this.#refusals.delete(key);
        return inbox.message(message);
      },
      press: (press: ButtonPress): Promise<string> => inbox.press(press),
    };
    while (!signal.aborted) {
      const startedAtMs = performance.now();
      let waitMs = 0;
      try {
        await this.#platform.listen({ id: channel.botId, name: channel.botName }, receiver, signal);
      } catch (error) {
        if (signal.aborted) return;
        if (this.#linkProblem !== describeError(error))
          log.warn({ err: error }, 'A channel has lost its link');
        this.#linkProblem = describeError(error);
        this.#report();
        if (error instanceof PlatformError) waitMs = error.retryable ? error.retryAfterMs : REFUSED_RETRY_MS;
      }
      retryMs =
        performance.now() - startedAtMs > LONGEST_RETRY_MS
          ? FIRST_RETRY_MS
          : Math.min(2 * retryMs, LONGEST_RETRY_MS);
      await sleep(Math.max(waitMs, retryMs), undefined, { signal }).catch(() => undefined);
    }
  }

  async #watch(): Promise<void> {
    const { reader, channel, signal } = this.#channel;
    while (!signal.aborted) {
      try {
        const changes = watchProfile(reader, channel.profile, { signal });
        while (!(await changes.next()).done) this.deliver();
      } catch {
        // Until it is back, each renewal of the lease looks for deliveries.
        await sleep(LONGEST_RETRY_MS, undefined, { signal }).catch(() => undefined);
      }
    }
  }

  async #findDeliveries(): Promise<void> {
    const { store, lease, signal, log } = this.#channel;
    while (this.#isFindWanted && !signal.aborted) {
      this.#isFindWanted = false;
      try {
        const { chats, members, dueTasks } = await store.findDeliveries(
          { channelId: lease.channelId },
          { signal },
        );
        for (const chat of chats)
          this.#start(`${chat.chatId} ${chat.sessionId}`, () => catchUp(this.#channel, chat));
        for (const { chatId } of dueTasks)
          this.#start(`${chatId} tasks`, () => sendDueTasks(this.#channel, chatId));
        for (const { member } of members)
          if (member)
            this.#start(`${member.chatId} notices`, () => sendNotices(this.#channel, member.userId));
      } catch (error) {
        log.debug({ err: error }, "A channel's deliveries weren't looked for");
      }
      // A busy profile changes many times a second.
      await sleep(FIND_PAUSE_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  /** What fails stays stored, and is found again. */
  #start(key: string, work: () => Promise<void>): void {
    if (this.#deliveries.has(key)) return void this.#outdated.add(key);
    if ((this.#refusals.get(key)?.untilMs ?? 0) > Date.now()) return;
    const delivery = work()
      .then(
        () => void this.#refusals.delete(key),
        (error: unknown) => {
          const { signal, log } = this.#channel;
          if (signal.aborted) return;
          if (!(error instanceof PlatformError)) {
            const isPassing = hasProblem(
              error,
              ProblemCode.UNAVAILABLE,
              ProblemCode.LEASE_LOST,
              ProblemCode.NOT_FOUND,
            );
            return log[isPassing ? 'debug' : 'warn']({ err: error }, 'A delivery was put off');
          }
          const problem = `The chat ${key.split(' ')[0]} can't be written to. ${error.message}`;
          this.#refusals.set(key, { problem, untilMs: Date.now() + REFUSED_RETRY_MS });
        },
      )
      .finally(() => {
        this.#deliveries.delete(key);
        if (this.#outdated.delete(key)) this.deliver();
        this.#report();
      });
    this.#deliveries.set(key, delivery);
  }

  /** For `coppice channel list`. */
  #report(): void {
    const { store, lease } = this.#channel;
    const online = this.#linkProblem === undefined;
    const problem = this.#linkProblem ?? [...this.#refusals.values()][0]?.problem ?? '';
    if (this.#reported === `${online} ${problem}`) return;
    this.#reported = `${online} ${problem}`;
    this.#reporting = this.#reporting
      .then(() => store.reportChannel({ lease, online, problem }))
      .catch(() => (this.#reported = ''));
  }
}
