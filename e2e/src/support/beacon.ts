import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { FakeToolCall } from '@coppice/testing';

/** A shell command that a test can watch and release: it holds a connection for as long as any process of it lives. */
export interface Beacon {
  readonly call: FakeToolCall;
  readonly starts: number;
  readonly started: Promise<unknown>;
  /** The command and all its children are gone. */
  readonly gone: Promise<unknown>;
  release(): void;
}

export async function startBeacon(
  options: { timeoutSeconds?: number; background?: boolean } = {},
): Promise<Beacon> {
  const sockets: Socket[] = [];
  const server = createServer((socket) =>
    sockets.push(
      socket
        .on('error', () => undefined)
        .resume()
        .unref(),
    ),
  ).unref();
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const { port } = server.address() as AddressInfo;
  const command = `exec 3<>/dev/tcp/127.0.0.1/${port}; sleep 300 & echo working; read -r <&3; echo released`;
  const started = once(server, 'connection');
  return {
    call: { name: 'bash', arguments: { command, ...options } },
    get starts() {
      return sockets.length;
    },
    started,
    gone: started.then(([socket]) => new Promise((resolve) => (socket as Socket).once('close', resolve))),
    release: () => sockets.forEach((socket) => socket.write('\n')),
  };
}
