import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { poolThrough } from './fetch-through';

async function serve(respond) {
  const server = createServer((_request, response) => respond(response));
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

async function fetchFrom(respond, signal?) {
  const request = {
    method: 'GET',
    headers: new Headers(),
    body: undefined,
    signal,
    onChunk: () => undefined,
  };
  return poolThrough('', '').fetchStream(await serve(respond), request);
}

test('a body that nobody reads is given up, and one that is read may be of any length', async () => {
  const content = Buffer.alloc(40 * 1024 * 1024);
  let closed;
  const unread = await fetchFrom((response) => {
    closed = once(response, 'close');
    response.write(content);
  });
  await closed;
  await expect(unread.text()).rejects.toThrow('no longer read');

  const read = await fetchFrom((response) => response.end(content));
  expect((await read.arrayBuffer()).byteLength).toBe(content.length);
});

test('a compressed body fails its reader if it is corrupt or aborted', async () => {
  const gzipped = (response) => response.writeHead(200, { 'content-encoding': 'gzip' });
  const corrupt = await fetchFrom((response) => gzipped(response).end('plain text'));
  await expect(corrupt.text()).rejects.toThrow('incorrect header');

  const stop = new AbortController();
  const open = await fetchFrom((response) => gzipped(response).write(gzipSync('So far')), stop.signal);
  const reader = open.body.getReader();
  expect(String((await reader.read()).value)).toBe('So far');
  stop.abort(new Error('Stopped'));
  await expect(reader.read()).rejects.toThrow('Stopped');
});

test('fetch reads a large compressed body from a server that then hangs up', async () => {
  const content = randomBytes(500_000).toString('hex');
  const body = gzipSync(content);
  const headers = { connection: 'close', 'content-encoding': 'gzip', 'content-length': body.length };
  const url = await serve((response) => response.writeHead(200, headers).end(body));
  expect((await (await poolThrough('', '').fetch(url)).text()) === content).toBe(true);
});
