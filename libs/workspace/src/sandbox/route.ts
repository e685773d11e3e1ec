// Opens a connection that the gate admits, straight to an address that it checked or through the user's own proxy.
import { once } from 'node:events';
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { connect as connectTls } from 'node:tls';
import type { Environment } from '@coppice/profile';
import { proxySettings } from '@coppice/runtime/proxied-fetch';
import { coversDestination, type Destination, destinationText, parseDomain } from '@coppice/tools';
import type { SessionNetwork } from './backend';
import { type ConnectionGate, isLoopback } from './connections';

export interface RouteOptions {
  readonly gate: Pick<ConnectionGate, 'admit'>;
  /** For a command: the loopback of its session. */
  readonly network?: SessionNetwork;
  /** The session's variables, which may name the user's own proxy. */
  readonly env: Environment;
  /** Ends the connection, whether it is open yet or not. */
  readonly signal?: AbortSignal;
}

/** An open connection to the destination, or else to the user's proxy. */
interface Route {
  readonly socket: Socket;
  readonly proxyHeaders?: OutgoingHttpHeaders;
}

/** An open connection, and the path and headers that a request on it must have. */
export interface RequestRoute {
  readonly socket: Socket;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
}

/** For an http or https URL. */
export async function openRequestRoute(url: URL, options: RouteOptions): Promise<RequestRoute> {
  const authority = authorityOf(url);
  const destination = destinationOf(authority);
  const { socket, proxyHeaders }: Route =
    url.protocol === 'https:'
      ? { socket: secure(await tunnel(authority, options), destination.host) }
      : await openRoute(destination, 'http:', options);
  return {
    socket,
    path: `${proxyHeaders ? url.origin : ''}${url.pathname}${url.search}`,
    // With another Host, a shared server would answer for a domain that nobody allowed.
    headers: { ...proxyHeaders, host: url.host },
  };
}

export function authorityOf({ hostname, port, protocol }: URL): string {
  return `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`;
}

export async function tunnel(authority: string, options: RouteOptions): Promise<Socket> {
  const destination = destinationOf(authority);
  const { socket, proxyHeaders } = await openRoute(destination, 'https:', options);
  if (!proxyHeaders) return socket;
  const path = `${isIP(destination.host) === 6 ? `[${destination.host}]` : destination.host}:${destination.port}`;
  const outgoing = request({
    createConnection: () => socket,
    method: 'CONNECT',
    path,
    headers: { ...proxyHeaders, host: path },
  });
  const [{ statusCode }, , head] = (await once(outgoing.end(), 'connect')) as [
    IncomingMessage,
    Socket,
    Buffer,
  ];
  if (statusCode === 200) {
    socket.unshift(head);
    return socket;
  }
  socket.destroy();
  throw new Error(`The user's own proxy answered ${statusCode} for ${path}.`);
}

export function destinationOf(authority: string): Destination {
  const { host, port } = parseDomain(authority) ?? {};
  if (!host || !port || host.startsWith('*')) throw new Error("That address can't be read.");
  return { host, port };
}

async function openRoute(
  destination: Destination,
  protocol: string,
  { gate, network, env, signal }: RouteOptions,
): Promise<Route> {
  const { host, port } = destination;
  // For a client that takes no notice of NO_PROXY.
  const inSession = isLoopback(host) ? await network?.connect(port).catch(() => undefined) : undefined;
  if (inSession) return { socket: inSession };

  const addresses = await gate.admit(destination);
  const { proxy, noProxy } = proxySettings(protocol, env);
  if (proxy && !isLoopback(host) && !bypassesProxy(destination, noProxy))
    return openProxy(new URL(proxy), signal);
  let failure: unknown = new Error(`${destinationText(destination)} wasn't found.`);
  for (const address of addresses) {
    try {
      return { socket: await dial(address, port, signal) };
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

async function openProxy(
  { protocol, hostname, port, username, password }: URL,
  signal?: AbortSignal,
): Promise<Route> {
  const host = hostname.replace(/^\[|\]$/g, '');
  const plain = await dial(host, Number(port) || (protocol === 'https:' ? 443 : 80), signal);
  const login = Buffer.from(unescape(`${username}:${password}`)).toString('base64');
  return {
    socket: protocol === 'https:' ? secure(plain, host) : plain,
    proxyHeaders: username ? { 'proxy-authorization': `Basic ${login}` } : {},
  };
}

/** As curl reads NO_PROXY: a name covers those below it. */
function bypassesProxy(destination: Destination, noProxy: string): boolean {
  return noProxy
    .split(/[\s,]+/)
    .flatMap((entry) => [entry.replace(/^\*?\./, ''), `*.${entry.replace(/^\*?\./, '')}`])
    .flatMap((entry) => parseDomain(entry) ?? [])
    .some((pattern) => coversDestination(pattern, destination));
}

function secure(socket: Socket, host: string): Socket {
  return connectTls({ socket, host, ...(isIP(host) ? {} : { servername: host }) });
}

/** An abort destroys the socket with an error, perhaps when nothing listens any more. */
function dial(host: string, port: number, signal: AbortSignal | undefined): Promise<Socket> {
  return whenConnected(connect({ host, port, signal }).on('error', () => undefined));
}

export async function whenConnected(socket: Socket): Promise<Socket> {
  await once(socket, 'connect');
  return socket;
}
