// The HTTP proxy that is a sandboxed command's only way out. Each command has its own, so it is known who asks.
import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
  type ServerResponse,
} from 'node:http';
import { connect, isIP, type Server, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { type Duplex, pipeline } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import type { Environment } from '@coppice/profile';
import { describeError } from '@coppice/protocol';
import { proxySettings } from '@coppice/runtime/proxied-fetch';
import { coversDestination, type Destination, destinationText, parseDomain } from '@coppice/tools';
import type { SessionNetwork } from './backend';
import { BlockedError, type ConnectionGate, type DomainRules, isLoopback } from './connections';

export interface ProxyOptions {
  readonly gate: ConnectionGate;
  readonly network: SessionNetwork;
  /** The session's variables, which may name the user's own proxy. */
  readonly env: Environment;
  onBlocked(message: string): void;
}

/** An open connection to the destination, or else to the user's proxy. */
interface Route {
  readonly socket: Socket;
  readonly proxyHeaders?: OutgoingHttpHeaders;
}

/** Serves the connections that come to `listener`. The function that it returns ends them all. */
export function serveProxy(listener: Server, options: ProxyOptions): () => void {
  const clients = new Set<Socket>();
  // A request waits for as long as a person takes to answer.
  const server = createServer({ requestTimeout: 0, headersTimeout: 0 });
  const refusalOf = (error: unknown): { status: number; text: string } => {
    if (error instanceof BlockedError) options.onBlocked(error.message);
    return { status: error instanceof BlockedError ? 403 : 502, text: `${describeError(error)}\n` };
  };
  server.on('request', (incoming, response) => {
    forward(incoming, response, options).catch((error: unknown) => {
      const { status, text } = refusalOf(error);
      response.writeHead(status, { 'content-type': 'text/plain', connection: 'close' }).end(text);
    });
  });
  server.on('connect', ({ url = '' }, client, head) => {
    tunnel(url, options).then(
      (socket) => {
        client.write('HTTP/1.1 200 Connection established\r\n\r\n');
        socket.write(head);
        join(client, socket);
      },
      (error: unknown) => {
        const { status, text } = refusalOf(error);
        client.end(
          `HTTP/1.1 ${status} ${status === 403 ? 'Blocked by the sandbox' : 'Bad Gateway'}\r\n\r\n${text}`,
        );
      },
    );
  });
  listener.on('connection', (client) => {
    clients.add(client.on('error', () => undefined).once('close', () => clients.delete(client)));
    server.emit('connection', client);
  });
  return () => {
    listener.close();
    for (const client of clients) client.destroy();
  };
}

/** The variables that send a command's programs to its proxy. The user's own proxy may have a password, and goes. */
export function withProxy(env: Environment, port: number, { allow }: DomainRules): Environment {
  const url = `http://127.0.0.1:${port}`;
  // A rule for all of the machine's loopback can be kept only by the proxy.
  const direct = allow.some((rule) => isLoopback(rule.host) && !rule.port)
    ? ''
    : 'localhost,127.0.0.1,::1,0.0.0.0';
  const settings = { http_proxy: url, https_proxy: url, all_proxy: url, no_proxy: direct };
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !/_proxy$/i.test(name))),
    ...Object.fromEntries(
      Object.entries(settings).flatMap(([name, value]) => [
        [name, value],
        [name.toUpperCase(), value],
      ]),
    ),
    // Over any proxy in their own settings, which they couldn't reach.
    npm_config_proxy: url,
    npm_config_https_proxy: url,
    YARN_HTTPS_PROXY: url,
    NODE_USE_ENV_PROXY: '1',
  };
}

/** Carries bytes both ways. One side may finish sending and still wait for the answer. */
export function join(one: Duplex, other: Duplex): void {
  // A client may have left while it waited, and newer Nodes throw on a pipeline into a closed stream.
  if (one.destroyed || other.destroyed) {
    one.destroy();
    other.destroy();
    return;
  }
  one.allowHalfOpen = other.allowHalfOpen = true;
  pipeline(one, other, (error) => error && one.destroy());
  pipeline(other, one, (error) => error && other.destroy());
}

async function forward(
  incoming: IncomingMessage,
  response: ServerResponse,
  options: ProxyOptions,
): Promise<void> {
  const url = new URL(incoming.url ?? '');
  if (!/^https?:$/.test(url.protocol)) throw new Error(`The sandbox's proxy doesn't speak ${url.protocol}`);
  const isSecure = url.protocol === 'https:';
  const authority = `${url.hostname}:${url.port || (isSecure ? 443 : 80)}`;
  // Some clients send an https address in the clear, and leave the encryption to the proxy.
  const { socket, proxyHeaders } = isSecure
    ? { socket: secure(await tunnel(authority, options), url.hostname), proxyHeaders: undefined }
    : await openRoute(destinationOf(authority), 'http:', options);
  // The client may have given up while the user was asked.
  if (response.closed) return void socket.destroy();
  response.once('close', () => socket.destroy());
  // Trailers aren't passed on, and Node throws where nothing can catch it if one is announced without chunks.
  const own = Object.entries(incoming.headers).filter(
    ([name]) => !/^(proxy-|connection$|keep-alive$|trailer$)/.test(name),
  );
  const outgoing = request({
    createConnection: () => socket.resume(),
    method: incoming.method,
    path: `${proxyHeaders ? url.origin : ''}${url.pathname}${url.search}`,
    // With another Host, a shared server would answer for a domain that nobody allowed.
    headers: { ...Object.fromEntries(own), ...proxyHeaders, host: url.host },
  });
  incoming.pipe(outgoing.on('error', () => undefined));
  const [answer] = (await once(outgoing, 'response')) as [IncomingMessage];
  response.writeHead(answer.statusCode ?? 502, answer.rawHeaders);
  pipeline(answer, response, () => undefined);
}

async function tunnel(authority: string, options: ProxyOptions): Promise<Socket> {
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

function destinationOf(authority: string): Destination {
  const { host, port } = parseDomain(authority) ?? {};
  if (!host || !port || host.startsWith('*')) throw new Error("The sandbox's proxy can't read that address.");
  return { host, port };
}

async function openRoute(
  destination: Destination,
  protocol: string,
  { gate, network, env }: ProxyOptions,
): Promise<Route> {
  const { host, port } = destination;
  // For a client that takes no notice of NO_PROXY.
  const inSession = isLoopback(host) ? await network.connect(port).catch(() => undefined) : undefined;
  if (inSession) return { socket: inSession };

  const addresses = await gate.admit(destination);
  const { proxy, noProxy } = proxySettings(protocol, env);
  if (proxy && !isLoopback(host) && !bypassesProxy(destination, noProxy)) return openProxy(new URL(proxy));
  let failure: unknown = new Error(`${destinationText(destination)} wasn't found.`);
  for (const address of addresses) {
    try {
      return { socket: await opened(connect(port, address)) };
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

async function openProxy({ protocol, hostname, port, username, password }: URL): Promise<Route> {
  const host = hostname.replace(/^\[|\]$/g, '');
  const plain = await opened(connect(Number(port) || (protocol === 'https:' ? 443 : 80), host));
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

export async function opened(socket: Socket): Promise<Socket> {
  await once(socket, 'connect');
  return socket;
}
