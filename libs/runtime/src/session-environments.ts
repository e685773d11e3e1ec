import { EventEmitter, once } from 'node:events';

export type Environment = Readonly<Record<string, string | undefined>>;

/** As a request to a host carries it: protobuf's maps can't hold `undefined`. */
export function environmentMessage(env: Environment): { values: Record<string, string> } {
  const set = Object.entries(env).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return { values: Object.fromEntries(set) };
}

export interface FoundEnvironment {
  readonly env: Environment;
  /** It came from a login shell, and not from a client. */
  readonly isPlain: boolean;
}

/** Gives an environment to a session that has none, in a background process that a command started. */
export interface EnvironmentFallback {
  /** `cwd` is empty for a question about a profile alone. */
  find(profile: string, cwd: string): Promise<FoundEnvironment>;
  /** Aborted once the clients that waited through the restart have had time to send theirs again. */
  readonly resendDeadline: AbortSignal;
}

const MAX_SESSIONS = 2000;

/** The id of an environment that was sent for one summary's run, or for a prediction, and not for the session. */
export function borrowedId(sessionId: string, use: string): string {
  return `${sessionId} ${use}`;
}

/**
 * The environments that local clients sent with their prompts, in memory only. The gateway writes and the
 * runner reads, so it takes effect only where one process gives both the same instance.
 */
export class SessionEnvironments {
  readonly #byId = new Map<string, Environment>();
  readonly #promptsInFlight = new Map<string, Promise<unknown>>();
  readonly #warned = new Set<string>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #fallback: EnvironmentFallback | undefined;

  constructor(fallback?: EnvironmentFallback) {
    this.#fallback = fallback;
  }

  remember(id: string, environment: Environment): void {
    this.#byId.delete(id);
    this.#byId.set(id, environment);
    if (this.#byId.size > MAX_SESSIONS) this.#byId.delete(this.#byId.keys().next().value ?? '');
    this.#changes.emit('change');
  }

  rememberIfMissing(id: string, environment: Environment): void {
    if (!this.#byId.has(id)) this.remember(id, environment);
  }

  /** A refused prompt changes nothing. Its run can start before the store answers, so `find` waits for that. */
  rememberIfAccepted(id: string, environment: Environment, isAccepted: Promise<boolean>): void {
    const accepted = isAccepted.then((yes) => yes && this.remember(id, environment));
    const settled = Promise.allSettled([this.#promptsInFlight.get(id), accepted]).then(() => {
      if (this.#promptsInFlight.get(id) === settled) this.#promptsInFlight.delete(id);
    });
    this.#promptsInFlight.set(id, settled);
  }

  forget(id: string): void {
    this.#byId.delete(id);
  }

  lookup(id: string): Environment | undefined {
    return this.#byId.get(id);
  }

  /** The environment of the first id that has one, or else the fallback's. */
  async find(ids: readonly string[], profile: string, cwd: string): Promise<FoundEnvironment | undefined> {
    for (const id of ids) {
      await this.#promptsInFlight.get(id);
      const env = this.lookup(id);
      if (env) return { env, isPlain: false };
    }
    return this.#fallback?.find(profile, cwd);
  }

  /** After a restart, keeps a run from going on with the fallback while its client is about to send its own. */
  async waitForResend(ids: readonly string[]): Promise<void> {
    const signal = this.#fallback?.resendDeadline;
    // It rejects only at the deadline.
    while (signal && !signal.aborted && !ids.some((id) => this.#byId.has(id)))
      await once(this.#changes, 'change', { signal }).catch(() => undefined);
  }

  /** True the first time for each session, so that it says once that its environment is plain. */
  shouldWarn(sessionId: string): boolean {
    if (this.#warned.has(sessionId)) return false;
    if (this.#warned.size >= MAX_SESSIONS) this.#warned.clear();
    this.#warned.add(sessionId);
    return true;
  }
}
