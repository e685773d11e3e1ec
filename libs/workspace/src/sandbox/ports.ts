// Carries chosen TCP ports between a session's loopback and the machine's.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import type { DomainPattern } from '@coppice/tools';
import type { SessionNetwork } from './backend';
import { isLoopback } from './connections';
import { pipeBothWays } from './proxy';
import { whenConnected } from './route';

const POLL_MS = 1000;

/** Opens a job's servers to the user's browser, on the same port if that is free. */
export class PublishedPorts {
  readonly #network: SessionNetwork;
  readonly #listeningPorts: () => Promise<number[]>;
  readonly #servers = new Map<number, Server>();
  readonly #polling = setInterval(() => void this.urls(), POLL_MS).unref();
  #updating: Promise<void> = Promise.resolve();

  constructor(network: SessionNetwork, listeningPorts: () => Promise<number[]>) {
    this.#network = network;
    this.#listeningPorts = listeningPorts;
  }

  async urls(): Promise<string[]> {
    await (this.#updating = this.#updating.then(() => this.#update()));
    return [...this.#servers.values()].map(
      (server) => `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    );
  }

  /** Call it once the job has ended, when it listens on none. */
  async close(): Promise<void> {
    clearInterval(this.#polling);
    await this.urls();
  }

  async #update(): Promise<void> {
    const ports = await this.#listeningPorts();
    for (const [port, server] of this.#servers) {
      if (ports.includes(port)) continue;
      server.close();
      this.#servers.delete(port);
    }
    for (const port of ports.filter((each) => !this.#servers.has(each))) {
      const server = await listenOn(port).catch(() => listenOn(0).catch(() => undefined));
      if (server)
        this.#servers.set(
          port,
          relay(server, () => this.#network.connect(port)),
        );
    }
  }
}

/** Brings in the machine's ports that rules name, such as a database's, whose clients know nothing of proxies. */
export class BridgedPorts {
  readonly #network: SessionNetwork;
  readonly #servers = new Map<number, Promise<Server | undefined>>();

  constructor(network: SessionNetwork) {
    this.#network = network;
  }

  async update(allowed: readonly DomainPattern[]): Promise<void> {
    const wanted = new Map(
      allowed.flatMap(({ host, port }) => (port && isLoopback(host) ? [[port, host] as const] : [])),
    );
    for (const [port, opening] of this.#servers) {
      if (wanted.has(port)) continue;
      this.#servers.delete(port);
      (await opening)?.close();
    }
    for (const [port, host] of wanted) {
      if (this.#servers.has(port)) continue;
      const open = (): Promise<Socket> => whenConnected(connect({ port, host, autoSelectFamily: true }));
      // It fails if one of the session's own servers has the port.
      const listening = this.#network.listen(port).catch(() => undefined);
      this.#servers.set(
        port,
        listening.then((server) => server && relay(server, open)),
      );
    }
    await Promise.all(this.#servers.values());
  }
}

async function listenOn(port: number): Promise<Server> {
  const server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
  return server;
}

function relay(server: Server, open: () => Promise<Socket>): Server {
  return server.on('connection', (client) => {
    client.allowHalfOpen = true;
    client.on('error', () => undefined);
    open().then(
      (socket) => pipeBothWays(client, socket),
      () => client.destroy(),
    );
  });
}
