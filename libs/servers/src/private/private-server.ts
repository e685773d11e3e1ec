import { randomInt } from 'node:crypto';
import { mkdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensureSecret } from '@coppice/profile/secrets';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { type ServerName, SERVERS } from '../programs/catalog';
import type { InstallOptions } from '../programs/ensure-program';
import type { ServerProcess } from './server-process';

export interface ServerOptions extends InstallOptions {
  /** This server's own folder. Its data and its credential stay there from one start to the next. */
  readonly dir: string;
  /** By default, a free one. */
  readonly port?: number;
  readonly onOutput?: (line: string) => void;
  /** It has ended, and neither `stop`, `kill` nor `wipe` asked for that. */
  readonly onCrash?: (reason: string) => void;
}

/** A server on loopback. It ends with the process that started it, even by kill -9. */
export interface PrivateServer {
  readonly name: ServerName;
  readonly port: number;
  /** Holds the password, for Postgres and Redis. NATS takes `secret` as its token. */
  readonly url: string;
  readonly secret: string;
  /** Undefined while it isn't running. */
  readonly pid: number | undefined;
  /** Starts it again, with the same port and credential, unless it is running. */
  start(): Promise<void>;
  stop(): Promise<void>;
  kill(): Promise<void>;
  /** Kills it and deletes its data. `start` then brings it back empty. */
  wipe(): Promise<void>;
}

export interface Placement {
  readonly dir: string;
  /** A folder in `dir` that may not exist yet. */
  readonly dataDir: string;
  readonly port: number;
  readonly secret: string;
}

export interface ServerKind {
  readonly name: ServerName;
  urlOf(placement: Placement): string;
  spawn(placement: Placement): Promise<ServerProcess>;
}

export const LOOPBACK = '127.0.0.1';
const PORT_TAKEN = /address already in use/i;
/** A Postgres whose owner was killed takes a moment to go. */
const PREDECESSOR_REMAINS = /lock file .* already exists|pre-existing shared memory block/;
const START_TRIES = 50;
const PREDECESSOR_WAIT_MS = 200;

/** Below the ports of outgoing connections, one of which could otherwise take it during a restart. */
const randomPort = (): number => randomInt(20_000, 32_768);

export async function startPrivateServer(kind: ServerKind, options: ServerOptions): Promise<PrivateServer> {
  const dir = resolve(options.dir);
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const secret = ensureSecret(join(dir, 'secret'));
  let placement: Placement = { dir, dataDir: join(dir, 'data'), port: options.port ?? randomPort(), secret };
  let running: ServerProcess | undefined;

  async function start(mayMove: boolean): Promise<void> {
    for (let tries = 1; !running; tries++) {
      const started = await kind.spawn(placement);
      if (await started.ready) return watch(started);
      const reason = await started.ended;
      const mayRetry = tries < START_TRIES;
      if (mayRetry && mayMove && PORT_TAKEN.test(reason)) placement = { ...placement, port: randomPort() };
      else if (mayRetry && PREDECESSOR_REMAINS.test(reason)) await sleep(PREDECESSOR_WAIT_MS);
      else {
        const message = `${SERVERS[kind.name].title} didn't start on port ${placement.port}, with its data in ${dir}. ${reason}`;
        throw new CoppiceError(ProblemCode.UNAVAILABLE, message);
      }
    }
  }

  function watch(started: ServerProcess): void {
    running = started;
    void started.ended.then((reason) => {
      if (running !== started) return;
      running = undefined;
      options.onCrash?.(reason);
    });
  }

  async function end(how: 'stop' | 'kill'): Promise<void> {
    const ending = running;
    running = undefined;
    await ending?.[how]();
  }

  // One change at a time, so that a stop during a start leaves nothing running.
  let lastChange = Promise.resolve();
  const inTurn = (change: () => Promise<void>): Promise<void> =>
    (lastChange = lastChange.then(change, change));

  await start(options.port === undefined);
  return {
    name: kind.name,
    port: placement.port,
    url: kind.urlOf(placement),
    secret,
    get pid() {
      return running?.pid;
    },
    start: () => inTurn(() => start(false)),
    stop: () => inTurn(() => end('stop')),
    kill: () => inTurn(() => end('kill')),
    wipe: () =>
      inTurn(async () => {
        await end('kill');
        await rm(placement.dataDir, { recursive: true, force: true });
      }),
  };
}
