import type { Logger } from '@coppice/runtime';
import {
  type PrivateServer,
  type ServerName,
  type ServerOptions,
  startNats,
  startPostgres,
  startRedis,
} from '@coppice/servers';
import type { Child } from './supervise';

const STARTERS: Record<ServerName, (options: ServerOptions) => Promise<PrivateServer>> = {
  postgres: startPostgres,
  nats: startNats,
  redis: startRedis,
};

const TROUBLE = /\b(?:ERROR|FATAL|PANIC):|\[(?:ERR|FTL)\]| # .*(?:[Ee]rror|[Ff]ail|Can't)/;
/** The store loses races by its constraints. It logs a violation that it didn't expect itself. */
const VIOLATION = /\bERROR: .* violates [a-z ]+ constraint /;

/** An operator should see a server's trouble, and none of its other output. */
export function levelOf(line: string): 'warn' | 'debug' {
  return TROUBLE.test(line) && !VIOLATION.test(line) ? 'warn' : 'debug';
}

/** `url` has no password in it. */
export async function launchServer(
  name: ServerName,
  options: Pick<ServerOptions, 'dir' | 'port' | 'onProgress'>,
  log: Logger,
): Promise<Child & { url: string }> {
  let onCrash: ((reason: string) => void) | undefined;
  const ended = new Promise<string>((resolve) => (onCrash = resolve));
  const onOutput = (line: string): void => log[levelOf(line)]({ server: name }, line);
  const server = await STARTERS[name]({ ...options, onCrash, onOutput });
  const url = new URL(server.url);
  url.password = '';
  return { pid: server.pid, url: url.href, ready: Promise.resolve(), ended, stop: () => server.stop() };
}
