import { EventEmitter, on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CoppiceError,
  describeError,
  hasProblem,
  HostLinkServiceDefinition,
  type LinkHostRequest,
  ProblemCode,
  VERSION,
} from '@coppice/protocol';
import { type Connection, type Logger, type Service, withTraceparent } from '@coppice/runtime';
import type { WorkspaceHost } from '@coppice/workspace';

const REDIAL_MS = 200;
/** A laptop may be offline for days. Its channel paces the tries to connect, so a dial in between costs little. */
const LONGEST_OFFLINE_PAUSE_MS = 500;
/** A try that is refused costs the server some work. */
const LONGEST_REFUSED_PAUSE_MS = 3000;
const QUIET_START_MS = 5000;
/** Dialling again wouldn't help with these. */
export const REFUSALS: readonly ProblemCode[] = [
  ProblemCode.UNAUTHENTICATED,
  ProblemCode.FORBIDDEN,
  ProblemCode.BAD_CONFIG,
  ProblemCode.INVALID_ARGUMENT,
  ProblemCode.LIMIT_EXCEEDED,
];

/** What a personal host adds to its link. */
export interface PersonalLink {
  /** Asked before each try. */
  introduce(): Promise<Pick<LinkHostRequest, 'name' | 'terms'>>;
  onLinked(owner: string): void;
  onFailure(error: unknown): void;
}

/** Keeps a host linked to one of the gateways. Its calls and jobs go on while the link is down. */
export class GatewayLink implements Service {
  readonly linked: Promise<void>;
  readonly #createHost: () => WorkspaceHost;
  readonly #log: Logger;
  readonly #personal: PersonalLink | undefined;
  #redial = new AbortController();
  #failedTries = 0;
  readonly #closing = new AbortController();
  readonly #createdAtMs = performance.now();
  #host: WorkspaceHost;
  /** This instance has had a link, so it may have commands running. */
  #hasServed = false;
  /** Its last answer from a gateway was that another instance is linked. */
  #isStandby = false;
  /** Empty while the link is up. */
  #trouble = 'The host is linking to the gateway.';

  constructor(
    gateways: readonly Connection[],
    createHost: () => WorkspaceHost,
    log: Logger,
    personal?: PersonalLink,
  ) {
    this.#personal = personal;
    this.#createHost = createHost;
    this.#log = log;
    this.#host = createHost();
    this.linked = new Promise((resolve, reject) => void this.#keepLinked(gateways, resolve, reject));
  }

  get host(): WorkspaceHost {
    return this.#host;
  }

  /** Ends the link or the pause, and dials at once. */
  redial(): void {
    this.#redial.abort();
  }

  /** Ends all calls and processes at once. */
  async abandon(): Promise<void> {
    this.#closing.abort();
    await this.#host.abandon();
  }

  async check(): Promise<void> {
    if (this.#trouble) throw new CoppiceError(ProblemCode.UNAVAILABLE, this.#trouble);
  }

  async stop(): Promise<void> {
    if (!this.#closing.signal.aborted) await this.#host.stop();
    this.#closing.abort();
  }

  async #keepLinked(
    gateways: readonly Connection[],
    onLinked: () => void,
    onRefused: (error: Error) => void,
  ): Promise<void> {
    const { signal } = this.#closing;
    signal.addEventListener('abort', () => this.redial());
    while (!signal.aborted) {
      this.#redial = new AbortController();
      let longestPauseMs = LONGEST_OFFLINE_PAUSE_MS;
      for (const gateway of gateways) {
        try {
          await this.#serve(gateway, onLinked);
          throw new CoppiceError(ProblemCode.UNAVAILABLE, 'The gateway closed the link.');
        } catch (error) {
          if (this.#redial.signal.aborted) break;
          this.#personal?.onFailure(error);
          if (!hasProblem(error, ProblemCode.UNAVAILABLE)) longestPauseMs = LONGEST_REFUSED_PAUSE_MS;
          if (hasProblem(error, ...REFUSALS)) onRefused(error);
          // A gateway that is still starting is no reason for a warning.
          const isStarting = !this.#hasServed && performance.now() - this.#createdAtMs < QUIET_START_MS;
          if (!isStarting || !hasProblem(error, ProblemCode.UNAVAILABLE)) this.#report(describeError(error));
          if (!hasProblem(error, ProblemCode.CONFLICT)) continue;
          this.#isStandby = true;
          if (this.#hasServed) await this.#replaceHost();
        }
      }
      const pauseMs = this.#personal
        ? Math.min(REDIAL_MS * 1.5 ** this.#failedTries++, longestPauseMs)
        : REDIAL_MS;
      // The jitter separates two hosts that dialled at the same moment, and closed each other's links.
      await sleep(pauseMs * (0.5 + Math.random()), undefined, { signal: this.#redial.signal }).catch(
        () => undefined,
      );
    }
  }

  async #serve(gateway: Connection, onLinked: () => void): Promise<void> {
    const host = this.#host;
    const hello = {
      instanceId: host.instanceId,
      version: VERSION,
      isStandby: this.#isStandby,
      ...(await this.#personal?.introduce()),
    };
    const outbox = new EventEmitter();
    const replies = on(outbox, 'reply', { close: ['end'] }) as AsyncIterable<[LinkHostRequest]>;
    async function* requests(): AsyncGenerator<Partial<LinkHostRequest>> {
      yield hello;
      for await (const [reply] of replies) yield reply;
    }
    try {
      const link = gateway
        .client(HostLinkServiceDefinition)
        .linkHost(requests(), { signal: this.#redial.signal });
      for await (const { frameId, frame, traceparent, owner } of link) {
        if (frame) {
          void withTraceparent(traceparent, () => host.answer(frame)).then((reply) =>
            outbox.emit('reply', { frameId, reply }),
          );
          continue;
        }
        // The answer to an introduction that is out of date by now.
        this.#redial.signal.throwIfAborted();
        this.#trouble = '';
        this.#hasServed = true;
        this.#isStandby = false;
        this.#failedTries = 0;
        this.#personal?.onLinked(owner);
        this.#log.info('Linked to the gateway');
        onLinked();
      }
    } finally {
      outbox.emit('end');
    }
  }

  /** Another instance has taken over, and has called this one's calls unknown. Nothing of them may go on. */
  async #replaceHost(): Promise<void> {
    const replaced = this.#host;
    this.#host = this.#createHost();
    this.#hasServed = false;
    await replaced.abandon();
  }

  #report(trouble: string): void {
    if (trouble !== this.#trouble) this.#log.warn(`No link. ${trouble}`);
    this.#trouble = trouble;
  }
}
