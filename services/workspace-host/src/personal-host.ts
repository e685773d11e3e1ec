import { EventEmitter, once } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { type Home, type HostPolicy, loadProfile } from '@coppice/profile';
import { DEFAULT_PROFILE, describeError, hasProblem, type HostTerms, ProblemCode } from '@coppice/protocol';
import type { Connection, Environment, FoundEnvironment, Logger } from '@coppice/runtime';
import { isWithin } from '@coppice/tools';
import { type HostOwner, WorkspaceHost } from '@coppice/workspace';
import { LRUCache } from 'lru-cache';
import { GatewayLink, REFUSALS } from './gateway-link';

const MAX_ENVIRONMENTS = 2000;
/** A client names its folder again before each question. */
const VISIT_MS = 5 * 60_000;
const UPKEEP_INTERVAL_MS = 5000;
const FIRST_CLEAN_UP_MS = 60_000;
const CLEAN_UP_INTERVAL_MS = 24 * 60 * 60 * 1000;

export interface PersonalHostOptions {
  readonly name: string;
  readonly gateway: Connection;
  readonly home: Home;
  readonly env: Environment;
  readonly readPolicy: () => Promise<HostPolicy>;
  /** For a session that no command of this machine has given its variables. Unset, `env` serves. */
  readonly plainEnvironment?: () => Promise<Environment>;
  /** Called once the host has ended all its work, because its token no longer holds. */
  readonly onRevoked: (error: Error) => void;
  readonly log: Logger;
}

/** A host that belongs to the person whose token it has. It keeps dialling until it is stopped or that is revoked. */
export class PersonalHost implements HostOwner {
  readonly hostName: string;
  readonly home: Home;
  readonly readPolicy: () => Promise<HostPolicy>;
  person = '';
  readonly #options: PersonalHostOptions;
  readonly #link: GatewayLink;
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #bySession = new LRUCache<string, Environment>({ max: MAX_ENVIRONMENTS });
  readonly #byFolder = new LRUCache<string, Environment>({ max: MAX_ENVIRONMENTS });
  readonly #visits = new LRUCache<string, Environment>({ max: MAX_ENVIRONMENTS, ttl: VISIT_MS });
  readonly #upkeep: NodeJS.Timeout;
  #cleanUpAtMs = Date.now() + FIRST_CLEAN_UP_MS;
  /** The terms that the latest try to link announced. */
  #terms: HostTerms | undefined;
  /** How the latest try went; unset while it is under way. */
  #outcome: { readonly error?: unknown } | undefined;

  constructor(options: PersonalHostOptions) {
    const { name, gateway, env, log } = options;
    this.#options = options;
    this.hostName = name;
    this.home = options.home;
    this.readPolicy = options.readPolicy;
    this.#link = new GatewayLink(
      [gateway],
      () => new WorkspaceHost({ env, isOnlyInstance: false, owner: this, log }),
      log,
      {
        introduce: async () => {
          this.#outcome = undefined;
          this.#terms = await this.#readTerms();
          return { name, terms: this.#terms };
        },
        onLinked: (owner) => {
          this.person = owner;
          this.#setOutcome({});
        },
        onFailure: (error) => {
          this.#setOutcome({ error });
          if (hasProblem(error, ProblemCode.UNAUTHENTICATED))
            void this.#link.abandon().finally(() => options.onRevoked(error));
        },
      },
    );
    // `ensureLinked` reports a refusal.
    this.#link.linked.catch(() => undefined);
    this.#upkeep = setInterval(() => {
      this.#maintain().catch((err: unknown) => log.debug({ err }, 'The upkeep failed'));
    }, UPKEEP_INTERVAL_MS);
  }

  get isBusy(): boolean {
    return this.#link.host.isBusy;
  }

  /** Dials now unless it is linked under its present terms. Returns why it isn't, or throws if it was refused. */
  async ensureLinked(signal?: AbortSignal): Promise<string> {
    const terms = await this.#readTerms();
    if (this.#outcome?.error || (this.#terms && !isDeepStrictEqual(terms, this.#terms))) {
      this.#outcome = undefined;
      this.#link.redial();
    }
    if (!this.#outcome) await once(this.#events, 'outcome', { signal }).catch(() => undefined);
    const { error } = this.#outcome ?? { error: new Error("The gateway hasn't answered yet.") };
    if (hasProblem(error, ...REFUSALS)) throw error;
    return error ? describeError(error) : '';
  }

  /** A session has the variables that were last given for it, or else for its folder. */
  rememberEnvironment(
    { sessionId, folder }: { sessionId: string; folder: string },
    environment: Environment,
  ): void {
    if (sessionId) this.#bySession.set(sessionId, environment);
    else if (folder) this.#byFolder.set(folder, environment);
  }

  rememberVisit(folder: string, environment: Environment): void {
    this.#visits.set(folder, environment);
  }

  findVisit(folder: string): Environment | undefined {
    return this.#visits.get(folder);
  }

  async environmentOf(sessionId: string, directory: string): Promise<FoundEnvironment> {
    const [nearest] = [...this.#byFolder.keys()]
      .filter((folder) => isWithin(folder, directory))
      .sort((a, b) => b.length - a.length);
    const env = this.#bySession.get(sessionId) ?? this.#byFolder.get(nearest ?? '');
    // So that the next command in that folder doesn't change them.
    if (env && sessionId) this.#bySession.set(sessionId, env);
    const { plainEnvironment } = this.#options;
    if (env || !plainEnvironment) return { env: env ?? this.#options.env, isPlain: false };
    return { env: await plainEnvironment(), isPlain: true };
  }

  async stop(): Promise<void> {
    clearInterval(this.#upkeep);
    await this.#link.stop();
  }

  #setOutcome(outcome: { error?: unknown }): void {
    this.#outcome = outcome;
    this.#events.emit('outcome');
  }

  async #readTerms(): Promise<HostTerms> {
    const { people, approval } = await this.readPolicy();
    return { people, loosestApprovalMode: approval };
  }

  async #maintain(): Promise<void> {
    // The policy's file may have been edited by hand.
    if (!isDeepStrictEqual(await this.#readTerms(), this.#terms)) this.#link.redial();
    if (Date.now() < this.#cleanUpAtMs) return;
    this.#cleanUpAtMs = Date.now() + CLEAN_UP_INTERVAL_MS;
    const { schedule, worktreeAfterDays, writeGraceMinutes } = (await loadProfile(this.home, DEFAULT_PROFILE))
      .config.gc;
    const unusedDays = Math.max(worktreeAfterDays, writeGraceMinutes / (24 * 60));
    const report = await this.#link.host.cleanUp({ home: this.home, unusedDays, apply: schedule !== 'off' });
    this.#options.log.info(report, 'Cleared unused worktrees away');
  }
}
