import { once } from 'node:events';
import { createServer, type IncomingMessage, STATUS_CODES } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { Duplex } from 'node:stream';
import { CoppiceError, LIMITS, SIGN_IN_PATH, WEB_API_PATH } from '@coppice/protocol';
import { type Binding, listenFailure, routesOf } from '@coppice/runtime';
import { WebSocketServer } from 'ws';
import type { Callers } from '../auth/callers';
import type { Gateway } from '../gateway';
import { readCookie } from './cookie';
import { OpenSockets } from './open-sockets';
import { noSuchPage, pageReply } from './pages';
import { refusalOf, type Reply, USUAL_HEADERS } from './reply';
import { signInReply } from './sign-in-route';
import { Site, type WebListener } from './site';
import { newContext, serveCall } from './socket-call';

export interface WebOptions extends Pick<Gateway, 'signIns' | 'log'>, Pick<Callers, 'admit'> {
  readonly listener: WebListener;
  readonly bindings: readonly Binding[];
}

/** Serves the dashboard's pages, and the API to a browser that is signed in. */
export async function serveWeb(options: WebOptions): Promise<{ stop(): Promise<void> }> {
  const { listener, signIns, log } = options;
  const site = new Site(listener);
  const routes = routesOf(options.bindings, log);
  const upgrades = new WebSocketServer({ noServer: true, maxPayload: LIMITS.rpcMessageBytes });
  const sockets = new OpenSockets();

  async function answer(request: IncomingMessage): Promise<Reply> {
    const isRead = request.method === 'GET' || request.method === 'HEAD';
    const origin = site.check(request.headers, !isRead);
    const [path = ''] = (request.url ?? '').split('?');
    if (path === SIGN_IN_PATH) {
      const reply = await signInReply(request, origin, signIns);
      if (request.method === 'DELETE') sockets.checkSignIns();
      return reply;
    }
    if (!isRead) throw noSuchPage();
    return pageReply(path, request.headers);
  }

  async function upgrade(request: IncomingMessage, connection: Duplex, head: Buffer): Promise<void> {
    const secret = readCookie(request.headers, site.check(request.headers, true));
    const identity = await signIns.identify(secret);
    const route = request.url?.startsWith(WEB_API_PATH) && routes.get(request.url.slice(WEB_API_PATH.length));
    if (!route) throw noSuchPage();
    upgrades.handleUpgrade(request, connection, head, (socket) => {
      const context = newContext(sockets.add(socket, () => signIns.identify(secret)));
      options.admit(context, identity);
      void serveCall(socket, route, context);
    });
  }

  function refuse(error: unknown): ReturnType<typeof refusalOf> {
    if (!(error instanceof CoppiceError))
      log.error({ err: error }, "A browser's request failed unexpectedly");
    return refusalOf(error);
  }

  const server = listener.tls ? createTlsServer(listener.tls) : createServer();
  server.on('request', (request, response) => {
    void answer(request)
      .catch(refuse)
      .then(({ status, headers, body }) =>
        response.writeHead(status, { ...USUAL_HEADERS, ...headers }).end(body),
      );
  });
  server.on('upgrade', (request: IncomingMessage, connection: Duplex, head: Buffer) => {
    connection.on('error', () => connection.destroy());
    upgrade(request, connection, head).catch((error: unknown) => {
      const { status, body } = refuse(error);
      const refusal = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\n${body}`;
      connection.end(refusal, () => connection.destroy());
    });
  });
  await once(server.listen(listener.port, listener.host), 'listening').catch((cause: unknown) => {
    sockets.close();
    throw listenFailure(`${listener.host}:${listener.port}`, cause);
  });

  return {
    async stop() {
      upgrades.close();
      server.close();
      server.closeAllConnections();
      sockets.close();
    },
  };
}
