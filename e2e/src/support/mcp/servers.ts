import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createRequire } from 'node:module';
import { type AddressInfo, createServer } from 'node:net';
import { fileURLToPath } from 'node:url';

export const EVERYTHING = createRequire(import.meta.url).resolve(
  '@modelcontextprotocol/server-everything/dist/index.js',
);

const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

export interface UnrulyServer {
  readonly config: { command: string; args: string[] };
  /** How often it was started, how many of those have ended with all their children, and how often it has hung. */
  readonly seen: { starts: number; ends: number; hangs: number };
  until(condition: () => boolean): Promise<void>;
}

export async function watchUnrulyServer(): Promise<UnrulyServer> {
  const seen = { starts: 0, ends: 0, hangs: 0 };
  const changes = new EventEmitter();
  const note = (what: keyof typeof seen): void => void changes.emit('change', ++seen[what]);
  const listener = createServer((socket) => {
    note('starts');
    socket.unref().on('error', () => undefined);
    socket.on('data', () => note('hangs')).once('close', () => note('ends'));
  }).unref();
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const { port } = listener.address() as AddressInfo;
  return {
    config: { command: process.execPath, args: [beside('unruly-server.js'), String(port)] },
    seen,
    async until(condition) {
      while (!condition()) await once(changes, 'change');
    },
  };
}

export async function serveEverything(
  transport: 'streamableHttp' | 'sse',
): Promise<{ url: string; kill(): Promise<void> }> {
  const child = fork(EVERYTHING, [transport], {
    execArgv: ['--import', beside('on-loopback.js')],
    env: {},
    stdio: 'ignore',
  });
  const exited = once(child, 'exit');
  const [port] = (await once(child, 'message')) as [number];
  return {
    url: `http://127.0.0.1:${port}/${transport === 'sse' ? 'sse' : 'mcp'}`,
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
