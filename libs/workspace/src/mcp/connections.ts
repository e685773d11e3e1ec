import { describeError, type McpServerCheck, McpServerState } from '@coppice/protocol';
import { LRUCache } from 'lru-cache';
import { loginUrl, type McpLaunch, SignInNeeded } from './launch';
import type { McpConnection } from './sdk';

const MINUTE_MS = 60_000;
/** A server that was only asked what it offers holds nothing that a session would miss. */
const KEEP_MS = { listing: MINUTE_MS, call: 30 * MINUTE_MS };
const MAX_IDLE = 32;
const MAX_FAILURES = 4096;

type ServerStatus = Pick<McpServerCheck, 'state' | 'problem'>;

interface Holder {
  readonly sessionId: string;
  readonly launch: McpLaunch;
}

interface Kept extends Holder {
  readonly connection: McpConnection;
  readonly opened: Promise<void>;
  isStarting: boolean;
  /** A prompt may be fetched while a call runs. */
  users: number;
  keepMs: number;
  expiresAtMs: number;
  timer?: NodeJS.Timeout;
}

/**
 * The host's connections to MCP servers. Each session has its own, since a server may hold state, such as a browser's
 * page. One is opened when it is needed, so a server that has died or was stopped while idle is simply started again.
 */
export class McpConnections {
  readonly #kept = new Map<string, Kept>();
  readonly #live = new Set<McpConnection>();
  /** A failure is reported until its server is next used. */
  readonly #failures = new LRUCache<string, Holder & ServerStatus>({ max: MAX_FAILURES });
  #isClosed = false;

  async use<Result>(
    { sessionId, launch, purpose }: Holder & { purpose: keyof typeof KEEP_MS },
    signal: AbortSignal,
    work: (connection: McpConnection) => Promise<Result>,
  ): Promise<Result> {
    const { McpConnection } = await import('./sdk');
    if (this.#isClosed) throw new Error('The workspace host is shutting down.');
    const key = keyOf(sessionId, launch.name);
    this.#failures.delete(key);
    let kept = this.#kept.get(key);
    if (!kept?.connection.isOpen || settingsOf(kept.launch) !== settingsOf(launch)) {
      const connection = new McpConnection(launch);
      this.#live.add(connection);
      const opened = this.#release(key).then(() => connection.open(signal));
      kept = { sessionId, launch, connection, opened, isStarting: true, users: 0, keepMs: 0, expiresAtMs: 0 };
      this.#kept.set(key, kept);
    }
    clearTimeout(kept.timer);
    kept.users++;
    kept.keepMs = Math.max(kept.keepMs, KEEP_MS[purpose]);
    try {
      await kept.opened;
      kept.isStarting = false;
      return await work(kept.connection);
    } catch (error) {
      const needsSignIn = error instanceof SignInNeeded;
      if (!signal.aborted && (needsSignIn || !kept.connection.isOpen)) {
        const state = needsSignIn ? McpServerState.NEEDS_SIGN_IN : McpServerState.FAILED;
        this.#failures.set(key, { sessionId, launch, state, problem: describeError(error) });
      }
      throw error;
    } finally {
      if (--kept.users === 0) await this.#keepIdle(key, kept);
    }
  }

  /** Undefined if the session has no usable connection to the server as it is configured now, and none has failed. */
  statusOf(
    sessionId: string,
    { name, id }: Pick<McpLaunch, 'name' | 'id'>,
    isSignedOut = false,
  ): ServerStatus | undefined {
    const failure = this.#failures.peek(keyOf(sessionId, name));
    if (failure?.launch.id === id) return { state: failure.state, problem: failure.problem };
    const kept = this.#kept.get(keyOf(sessionId, name));
    if (kept?.launch.id !== id || (isSignedOut && kept.connection.hasSentToken)) return undefined;
    if (!kept.connection.isOpen) return { state: McpServerState.FAILED, problem: kept.connection.ending() };
    return { state: kept.isStarting ? McpServerState.STARTING : McpServerState.CONNECTED, problem: '' };
  }

  stopSession(sessionId: string): Promise<void> {
    return this.#forget((holder) => holder.sessionId === sessionId);
  }

  /** After a sign-in or a sign-out. A server may tie a conversation to the account that began it. */
  stopAllAt(dir: string, url: string): Promise<void> {
    return this.#forget(
      ({ launch: { target } }) =>
        target.type !== 'stdio' && target.signIn?.dir === dir && loginUrl(target) === url,
    );
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#forget(() => true, [...this.#live]);
  }

  async #forget(isMeant: (holder: Holder) => boolean, others: McpConnection[] = []): Promise<void> {
    for (const [key, failure] of [...this.#failures]) if (isMeant(failure)) this.#failures.delete(key);
    await Promise.all([
      ...[...this.#kept].flatMap(([key, kept]) => (isMeant(kept) ? this.#release(key) : [])),
      ...others.map((connection) => this.#end(connection)),
    ]);
  }

  async #keepIdle(key: string, kept: Kept): Promise<void> {
    if (this.#kept.get(key) !== kept) return this.#end(kept.connection);
    if (!kept.connection.isOpen) return this.#release(key);
    kept.timer = setTimeout(() => void this.#release(key), kept.keepMs).unref();
    kept.expiresAtMs = performance.now() + kept.keepMs;
    const soonestFirst = [...this.#kept]
      .filter(([, { users }]) => users === 0)
      .sort(([, a], [, b]) => a.expiresAtMs - b.expiresAtMs);
    for (const [surplus] of soonestFirst.slice(0, -MAX_IDLE)) void this.#release(surplus);
  }

  /** One that is in use ends when that use does. */
  async #release(key: string): Promise<void> {
    const kept = this.#kept.get(key);
    this.#kept.delete(key);
    clearTimeout(kept?.timer);
    if (kept?.users === 0) await this.#end(kept.connection);
  }

  async #end(connection: McpConnection): Promise<void> {
    await connection.close();
    this.#live.delete(connection);
  }
}

function keyOf(sessionId: string, server: string): string {
  return `${sessionId} ${server}`;
}

/** What is inherited differs from shell to shell, which is no reason to lose the server's state. */
function settingsOf(launch: McpLaunch): string {
  return JSON.stringify({ ...launch, target: { ...launch.target, inheritedEnv: undefined } });
}
