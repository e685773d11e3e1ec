import { once } from 'node:events';
import { createServer } from 'node:http';
import { ChatPlatform } from '@coppice/protocol';
import { silentLogger } from '@coppice/runtime';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { checkBot, startChannel } from './index';
import { networkOf } from './network';
import { Slack } from './slack';

const tokens = { bot: 'bot', app: 'app' };
const { signal } = new AbortController();
/** It is Slack's Web API, and a proxy that refuses every tunnel. */
let server, address, tunnels, env;

beforeEach(async () => {
  tunnels = [];
  server = createServer((_, response) =>
    response.end(JSON.stringify({ ok: true, url: `wss://${address}/` })),
  );
  server.on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  address = `127.0.0.1:${server.address().port}`;
  env = { HTTPS_PROXY: `http://${address}` };
});
afterEach(() => server.close().closeAllConnections());

test.each(['TELEGRAM', 'SLACK'])(
  '%s is reached through HTTPS_PROXY, unless NO_PROXY names it',
  async (name) => {
    const channel = { platform: ChatPlatform[name], apiUrl: `https://${address}` };
    for (const each of [env, { ...env, NO_PROXY: '127.0.0.1' }])
      await expect(checkBot({ channel, tokens, env: each }, signal)).rejects.toThrow("can't be reached");
    expect(tunnels).toEqual([address]);
  },
);

test("so is Slack's socket", async () => {
  const slack = new Slack(tokens, `http://${address}`, networkOf(env), silentLogger);
  await expect(slack.listen({ id: 'U1' }, {}, signal)).rejects.toThrow("can't be reached");
  expect(tunnels).toEqual([address]);
});

test('a proxy that is no http URL is reported as the problem of the channel', async () => {
  const reports = [];
  const store = { reportChannel: async (report) => reports.push(report) };
  await startChannel({ channel: {}, tokens, env: { HTTPS_PROXY: 'socks5://127.0.0.1:1' }, store });
  expect(reports).toMatchObject([{ online: false, problem: expect.stringContaining('HTTPS_PROXY must be') }]);
});
