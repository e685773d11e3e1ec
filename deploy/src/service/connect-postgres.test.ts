import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { sharedPostgresUrl } from '@coppice/testing/servers';
import { expect, test } from 'vitest';
import { connectPostgres } from './connect-postgres';

const BACKEND_KEY_DATA = Buffer.from('K\0\0\0\x0c', 'latin1');

test.each([
  ['are prepared on Postgres itself', false, 1],
  ["aren't prepared behind a pooler, which greets with a process id of its own", true, 0],
])('statements %s', async (_, isPooler, prepared) => {
  const url = new URL(await sharedPostgresUrl());
  const { port, hostname, password } = url;
  const relay = createServer((client) => {
    const server = connect(Number(port), hostname);
    for (const socket of [client, server]) socket.on('error', () => socket.destroy());
    server.on('data', (bytes) => {
      const at = bytes.indexOf(BACKEND_KEY_DATA);
      if (isPooler && at >= 0) bytes.writeUInt32BE(2 ** 30, at + BACKEND_KEY_DATA.length);
    });
    client.pipe(server).pipe(client);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  url.port = relay.address().port;

  const sql = await connectPostgres(url.href, decodeURIComponent(password));
  const rows = await sql`select name from pg_prepared_statements where statement like ${'select name from%'}`;
  await sql.end();
  relay.close();
  expect([rows.length, sql.options.max_pipeline === 1]).toEqual([prepared, isPooler]);
});
