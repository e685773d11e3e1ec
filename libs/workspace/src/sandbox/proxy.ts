// The HTTP proxy that is a sandboxed command's only way out. Each command has its own, so it is known who asks.
import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { Server, Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import type { Environment } from '@coppice/profile';
import { describeError } from '@coppice/protocol';
import { BlockedError, type DomainRules, isLoopback } from './connections';
import { openRequestRoute, type RouteOptions, tunnel } from './route';

export interface ProxyOptions extends RouteOptions {
  onBlocked(message: string): void;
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
        pipeBothWays(client, socket);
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

/** The variables that send a command's programs to its proxy. The user's own are removed: they may hold a password. */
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
    // These override a proxy in npm's or Yarn's own settings, which a command couldn't reach.
    npm_config_proxy: url,
    npm_config_https_proxy: url,
    YARN_HTTPS_PROXY: url,
    NODE_USE_ENV_PROXY: '1',
  };
}

/** Carries bytes both ways. One side may finish sending and still wait for the answer. */
export function pipeBothWays(one: Duplex, other: Duplex): void {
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
  // Some clients send an https address in the clear, and leave the encryption to the proxy.
  const { socket, path, headers } = await openRequestRoute(url, options);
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
    path,
    headers: { ...Object.fromEntries(own), ...headers },
  });
  incoming.pipe(outgoing.on('error', () => undefined));
  const [answer] = (await once(outgoing, 'response')) as [IncomingMessage];
  response.writeHead(answer.statusCode ?? 502, answer.rawHeaders);
  pipeline(answer, response, () => undefined);
}
