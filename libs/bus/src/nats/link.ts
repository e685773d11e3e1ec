import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { type Logger, unlessAborted, within } from '@coppice/runtime';
import {
  connect,
  type ConnectionOptions,
  DebugEvents,
  ErrorCode,
  type NatsConnection,
  type NatsError,
} from 'nats';
import { Connection } from './connection';

const REDIAL_DELAY_MS = 250;
const CLOSE_FLUSH_MS = 1000;

const OPTIONS: ConnectionOptions = {
  reconnect: false,
  timeout: 5000,
  // A frozen server is given up within 6 s.
  pingInterval: 1500,
  maxPingOut: 3,
  noAsyncTraces: true,
};

export interface NatsOptions {
  /** `nats://HOST:PORT` */
  readonly url: string;
  readonly token: string;
  readonly log: Logger;
}

/**
 * Stays connected to NATS, with a new connection after each loss. The client's own reconnecting
 * won't do: it buffers without bound meanwhile, and can't let go of a frozen server while writes are pending.
 */
export class NatsLink {
  /** Unset in an outage. */
  connection: Connection | undefined;
  #trouble = '';
  readonly #listeners = new Set<(connection: Connection) => void>();
  readonly #closing = new AbortController();
  readonly #host: string;
  readonly #options: NatsOptions;

  constructor(options: NatsOptions) {
    this.#options = options;
    this.#host = URL.parse(options.url)?.host ?? '';
    if (!this.#host)
      throw new CoppiceError(ProblemCode.BAD_CONFIG, 'The address of NATS must be nats://HOST:PORT.');
  }

  async open(): Promise<void> {
    const first = await this.#dial().catch((error: unknown) => {
      if (((error as NatsError).code as ErrorCode) !== ErrorCode.AuthorizationViolation)
        return this.#report(describeError(error));
      const message = `NATS at ${this.#host} refused the token. Give the one that it was started with.`;
      throw new CoppiceError(ProblemCode.UNAUTHENTICATED, message);
    });
    void this.#keepConnected(first);
  }

  /** Calls `listener` with each later connection, in the order of adding. Returns a function that removes it. */
  onConnection(listener: (connection: Connection) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  check(): void {
    if (this.connection) return;
    const message = this.#closing.signal.aborted
      ? 'The bus is closed.'
      : `NATS at ${this.#host} can't be reached: ${this.#trouble}`;
    throw new CoppiceError(ProblemCode.UNAVAILABLE, message);
  }

  /** Gives `sending`, and then what is buffered, a moment to reach the server. */
  async close(sending: Promise<unknown>): Promise<void> {
    const { connection } = this;
    if (connection)
      await within(
        CLOSE_FLUSH_MS,
        sending.then(() => connection.flush()),
      );
    this.#closing.abort();
    this.connection = undefined;
  }

  #dial(): Promise<NatsConnection> {
    return connect({ ...OPTIONS, servers: this.#options.url, token: this.#options.token });
  }

  async #keepConnected(first: NatsConnection | undefined): Promise<void> {
    if (first) await this.#useUntilLost(first);
    while (!this.#closing.signal.aborted) {
      try {
        await sleep(REDIAL_DELAY_MS * (0.5 + Math.random()), undefined, { signal: this.#closing.signal });
        await this.#useUntilLost(await this.#dial());
      } catch (error) {
        this.#report(describeError(error));
      }
    }
  }

  async #useUntilLost(nats: NatsConnection): Promise<void> {
    const loss = new AbortController();
    try {
      if (this.#closing.signal.aborted) return;
      // Every subscription that waits for a flush listens to it.
      setMaxListeners(0, loss.signal);
      const connection = (this.connection = new Connection(nats, loss.signal));
      this.#options.log.info({ host: this.#host }, 'Connected to NATS');
      for (const listener of [...this.#listeners]) listener(connection);
      this.#report(await unlessAborted(reasonForLoss(nats), this.#closing.signal).catch(describeError));
    } finally {
      this.connection = undefined;
      loss.abort();
      void nats.close();
    }
  }

  #report(trouble: string): undefined {
    if (trouble !== this.#trouble && !this.#closing.signal.aborted) {
      this.#options.log.warn({ host: this.#host, trouble }, "NATS can't be reached; trying again");
    }
    this.#trouble = trouble;
  }
}

function reasonForLoss(nats: NatsConnection): Promise<string> {
  // The stream of statuses doesn't end when the server hangs up. Where both happen, it has the better reason.
  return Promise.race([
    nats.closed().then(() => nextTurn('the connection was closed')),
    untilStale(nats).then(() => 'it stopped answering'),
  ]);
}

async function untilStale(nats: NatsConnection): Promise<void> {
  for await (const { type } of nats.status()) {
    if (type === DebugEvents.StaleConnection) return;
  }
}
