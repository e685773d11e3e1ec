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

/** The lines of the three servers that an operator should see. The rest is logged at the level `debug`. */
const TROUBLE = /\b(?:ERROR|FATAL|PANIC):|\[(?:ERR|FTL)\]| # .*(?:[Ee]rror|[Ff]ail|Can't)/;

/** `url` has no password in it. */
export async function launchServer(
  name: ServerName,
  options: Pick<ServerOptions, 'dir' | 'port' | 'onProgress'>,
  log: Logger,
): Promise<Child & { url: string }> {
  let onCrash: ((reason: string) => void) | undefined;
  const ended = new Promise<string>((resolve) => (onCrash = resolve));
  const onOutput = (line: string): void => log[TROUBLE.test(line) ? 'warn' : 'debug']({ server: name }, line);
  const server = await STARTERS[name]({ ...options, onCrash, onOutput });
  const url = new URL(server.url);
  url.password = '';
  return { pid: server.pid, url: url.href, ready: Promise.resolve(), ended, stop: () => server.stop() };
}
