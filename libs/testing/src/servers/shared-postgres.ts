import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { describeError } from '@coppice/protocol';
import type { PrivateServer } from '@coppice/servers';
import { makeTempDir } from './temp-dir';

const SOCKET_VARIABLE = 'TEST_POSTGRES_SOCKET';

/**
 * Offers one Postgres to all the processes of a run. It starts when the first of them asks, so that a run of
 * tests without a database doesn't wait for it. Returns the way to stop it.
 */
export async function offerSharedPostgres(socketPath: string): Promise<() => Promise<void>> {
  let started: Promise<PrivateServer> | undefined;
  const server = createServer((socket) => {
    // The asker may have been killed meanwhile.
    socket.on('error', () => undefined);
    started ??= import('@coppice/servers').then(({ startPostgres }) =>
      startPostgres({ dir: makeTempDir(), disposable: true }),
    );
    void started.then(({ url }) => url, describeError).then((answer) => socket.end(answer));
  });
  await once(server.listen(socketPath), 'listening');
  process.env[SOCKET_VARIABLE] = socketPath;
  return async () => {
    server.close();
    const postgres = await started?.catch(() => undefined);
    await postgres?.stop();
  };
}

export async function sharedPostgresUrl(): Promise<string> {
  const socketPath = process.env[SOCKET_VARIABLE];
  if (!socketPath)
    throw new Error('There is no shared Postgres. Run this through npm test, or call beginTestRun.');
  const answer = await text(connect(socketPath));
  if (!answer.startsWith('postgres://')) throw new Error(answer);
  return answer;
}
