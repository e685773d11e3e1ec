import { once } from 'node:events';
import { createServer } from 'node:http2';
import { join } from 'node:path';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { makeTempDir } from '@coppice/testing/servers';
import { expect, test } from 'vitest';
import { GatewayLink } from './connect';
import { Link } from './link';
import { watchSession } from './watch';

test('a call that failed on a connection since replaced leaves the new one alone', async () => {
  const link = new GatewayLink({ address: `unix:${join(makeTempDir(), 'unused')}`, token: '', local: false });
  const first = link.client;
  const failOnFirst = (moment) =>
    link.call(async (client) => {
      if (client !== first) return client;
      await moment;
      throw new CoppiceError(ProblemCode.UNAVAILABLE, 'The gateway is away.');
    });

  const early = failOnFirst(undefined);
  const late = failOnFirst(early);
  const connections = new Set([first, await early, await late, link.client]);
  link.close();

  expect(connections.size).toBe(2);
});

test('a change that got no answer is never reported as not made, even if later tries find no gateway', async () => {
  const path = join(makeTempDir(), 'socket');
  const open = (options) =>
    new GatewayLink({ address: `unix:${path}`, token: 'token', local: false }, options);
  const rename = ({ sessions }) => sessions.renameSession({ sessionId: 'a', title: 'b' });
  const failureOf = (link, work) =>
    link
      .call(work)
      .catch(({ message }) => message)
      .finally(() => link.close());
  const unconfirmed = /can't be reached.*The change may have been made, or may still be/;
  const unreachable = /^(?!.*may have been made).*can't be reached/;
  expect(await failureOf(open({ patienceMs: 0 }), rename)).toMatch(unreachable);

  // It takes each call, and hangs up with no answer.
  const sockets = [];
  const server = createServer()
    .on('connection', (socket) => sockets.push(socket))
    .on('stream', (stream) => {
      stream.on('error', () => undefined);
      for (const socket of sockets.splice(0)) socket.destroy();
    });
  await once(server.listen(path), 'listening');
  expect(await failureOf(open({ patienceMs: 0 }), rename)).toMatch(unconfirmed);
  expect(await failureOf(open({ patienceMs: 0 }), ({ sessions }) => sessions.getSession({}))).toMatch(
    unreachable,
  );

  const lost = [];
  const options = {
    patienceMs: Infinity,
    onLost: ({ message }) => lost.push(message),
    async findAgain() {
      const closed = once(server, 'close');
      server.close();
      // gRPC may have connected again by itself, and the server would wait for that.
      for (const socket of sockets.splice(0)) socket.destroy();
      await closed;
      options.patienceMs = 0;
    },
  };
  expect(await failureOf(open(options), rename)).toMatch(unconfirmed);
  expect(lost).toEqual([expect.stringMatching(unreachable)]);
});

test("a watch starts this machine's host again only after a crash, with the variables for what the client prompted", async () => {
  const served = [];
  const ownHost = { name: 'laptop', hasCrashed: false, serve: async (need) => String(served.push(need)) };
  async function* heartbeats() {
    for (;;) yield { item: { $case: 'heartbeat' } };
  }
  const client = { watch: { watchSession: heartbeats }, close() {} };
  const link = new Link(() => client, { address: 'server', local: false, ownHost }, {});
  link.rememberEnvironment('prompted', {});
  const watchOnce = async (sessionId) => {
    const watch = watchSession(link, { sessionId });
    await watch.next();
    await watch.return();
    await new Promise(setImmediate);
  };

  await watchOnce('prompted');
  expect(served).toEqual([]);
  ownHost.hasCrashed = true;
  await watchOnce('prompted');
  await watchOnce('watched');
  expect(served).toEqual([{ sessionId: 'prompted' }, {}]);
});
