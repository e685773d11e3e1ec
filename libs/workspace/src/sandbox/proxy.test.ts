import { once } from 'node:events';
import { createServer as createSite } from 'node:http';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { ApprovalScope } from '@coppice/protocol';
import { afterEach, expect, test } from 'vitest';
import { ConnectionGate } from './connections';
import { serveProxy } from './proxy';

/** For documentation, so nothing has it. Only the fake proxy is ever asked for it. */
const SITE = '198.51.100.7';
const ONCE = { kind: { $case: 'approve', approve: ApprovalScope.ONCE } };
const GET = `GET http://${SITE}/ HTTP/1.1\r\nHost: ${SITE}\r\nConnection: close\r\n`;
const CONNECT = `CONNECT ${SITE}:443 HTTP/1.1\r\n`;

const cleanUps = [];
afterEach(() => cleanUps.splice(0).forEach((each) => each()));

/** A command's proxy, behind which is a fake of the user's own. */
async function start({ ask = async () => ONCE, login = '' } = {}) {
  const usersProxy = createSite((request, response) =>
    response.end(`login ${atob(request.headers['proxy-authorization']?.slice('Basic '.length) ?? '')}`),
  ).on('connect', (_, socket) => socket.resume().write('HTTP/1.1 200 OK\r\n\r\n'));
  const listener = createServer();
  await Promise.all([usersProxy, listener].map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  const url = `http://${login}127.0.0.1:${usersProxy.address().port}`;
  const gate = new ConnectionGate({ rules: { allow: [], deny: [] }, ask });
  cleanUps.push(
    serveProxy(listener, { gate, env: { http_proxy: url, https_proxy: url }, onBlocked: () => undefined }),
    () => usersProxy.close(),
  );
  const send = (head) => {
    const client = connect(listener.address().port, '127.0.0.1');
    client.write(`${head}\r\n`);
    return client;
  };
  return { usersProxy, listener, send };
}

test('a request that announces a trailer and has no body is answered', async () => {
  const { send } = await start();
  expect(await text(send(`${GET}Trailer: Digest\r\n`))).toMatch(/^HTTP\/1.1 200/);
});

test("the password of the user's proxy may have a bare percent sign", async () => {
  const { send } = await start({ login: 'me:100%sure%21@' });
  expect(await text(send(GET))).toMatch(/login me:100%sure!$/);
});

test.each([
  ['request', GET],
  ['tunnel', CONNECT],
])('a %s that is given up before the answer leaves no connection open', async (_, head) => {
  let asked;
  const question = new Promise((resolve) => (asked = resolve));
  const ask = () => new Promise((answer) => asked(answer));
  const { usersProxy, listener, send } = await start({ ask });
  const client = send(head);
  const [accepted] = await once(listener, 'connection');
  const answer = await question;
  client.destroy();
  await once(accepted, 'close');

  answer(ONCE);
  const [onward] = await once(usersProxy, 'connection');
  await once(onward, 'end');
  expect(await text(send(GET))).toMatch(/^HTTP\/1.1 200/);
});
