// The limits of what runs around a call or within one: hooks, scripts and web_fetch.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import { LIMITS, type ToolResult, ToolStatus } from '@coppice/protocol';
import { assertEnded, filled, MB, PROSE, type Trial } from '../trial';

const HOOK_TEXT_BYTES = 10_000;
const PAGE_BYTES = 5 * MB;
const REDIRECTS = 10;
const TAGS = 20_000;

export async function checkHooks(trial: Trial): Promise<void> {
  const guarded = (command: string, timeout = 60): Promise<ToolResult> => {
    trial.configure({ hooks: { PreToolUse: [{ hooks: [{ command, timeout }] }] } });
    return trial.resultOf('write', { path: 'new.txt', content: filled(PROSE, 4 * MB) });
  };
  const flood = `yes | head -c ${256 * MB}`;
  const blocked = await guarded(`${flood}; ${flood} >&2; printf LAST >&2; exit 2`);
  assertEnded(blocked, ToolStatus.DENIED, /LAST$/);
  assert.ok(blocked.text.length < HOOK_TEXT_BYTES + 200, `The reason has ${blocked.text.length} characters.`);
  assertEnded(await guarded('yes', 2), ToolStatus.DENIED, /Timed out after 2 s/);
  assertEnded(await guarded(`test "$(wc -c)" -gt ${4 * MB}`), ToolStatus.OK, /new\.txt/);

  trial.configure({ hooks: { Stop: [{ hooks: [{ command: 'exit 2' }] }] } });
  const before = trial.model.requests.length;
  const { exitCode, stderr } = await trial.cluster.cli(['chat', 'Go']);
  assert.deepEqual([exitCode, trial.model.requests.length - before], [1, LIMITS.stopHookBlocks + 1]);
  assert.match(stderr, /8 times, which is the limit/);
}

export async function checkScripts(trial: Trial): Promise<void> {
  trial.configure({ tools: { codemode: 'on' } });
  await trial.save('part.txt', filled(`${PROSE}\n`, 48 * 1024));
  await trial.save('small.txt', 'small');
  const run = (script: string): Promise<ToolResult> => trial.resultOf('code', { script });
  const reads = (path: string, count: number): string =>
    `let n = 0; while (n++ < ${count}) await tools.read({ path: '${path}' }); return 'Done';`;
  assertEnded(await run(reads('small.txt', LIMITS.scriptCalls)), ToolStatus.OK, /^Done$/);
  assertEnded(await run(reads('small.txt', LIMITS.scriptCalls + 1)), ToolStatus.ERROR, /limit of 1000 calls/);
  assertEnded(await run(reads('part.txt', 330)), ToolStatus.OK, /^Done$/);
  assertEnded(await run(reads('part.txt', 400)), ToolStatus.ERROR, /limit of 16 MB/);
  assertEnded(await run(`return new Uint8Array(${48 * MB}).length`), ToolStatus.OK, /^\d+$/);
  assertEnded(await run(`new Uint8Array(${LIMITS.scriptMemoryBytes})`), ToolStatus.ERROR, /out of memory/);
  assertEnded(await run('for (;;);'), ToolStatus.ERROR, /over 10 s/);
}

export async function checkLookUps(trial: Trial): Promise<void> {
  trial.configure({ tools: { codemode: 'on' } });
  const lookUp = (count: number): Promise<ToolResult> =>
    trial.resultOf('code', {
      script: `for (let n = 0; n < ${count}; n++) await api('read'); return 'Done';`,
    });
  assertEnded(await lookUp(100), ToolStatus.OK, /^Done$/);
  assertEnded(await lookUp(101), ToolStatus.ERROR, /limit of 100 look-ups/);
}

export async function checkWebFetch(trial: Trial): Promise<void> {
  /** The end has a word, to show that all of it was read. */
  const page = (start: string, unit: string, end: string, bytes = PAGE_BYTES): Buffer => {
    const last = `${end}<p>Finis</p>`;
    const count = Math.floor((bytes - start.length - last.length) / Buffer.byteLength(unit));
    const html = start + unit.repeat(count) + last;
    return Buffer.from(html + ' '.repeat(bytes - Buffer.byteLength(html)));
  };
  const row = `<tr><td><code>7</code></td><td>${PROSE}</td></tr>`;
  const pages = {
    '/page-of-paragraphs': page('', `<p>${PROSE}<a href="/more">More</a></p>\n`, ''),
    '/page-with-table': page('<table>', row, '</table>'),
    '/page-with-list': page('<ol>', `<li>${PROSE}</li>`, '</ol>'),
    '/page-of-open-tags': page('', `<div>${PROSE}`, ''),
    // Small enough for its main content to be looked for, which is slow in a table.
    '/page-with-short-table': page('<table>', row, '</table>', MB / 4),
  };
  /** Only the search for the main content leaves out a sidebar. Comments count as tags, and are quick to read. */
  const withTags = (count: number): Buffer => {
    const html = `<div class="sidebar">Offers</div><article><p>${PROSE.repeat(50)}</p></article>`;
    return Buffer.from(html + '<!---->'.repeat(count - 6));
  };
  const bodies: Record<string, Buffer> = {
    '/text': Buffer.from(filled(`${PROSE}\n`, PAGE_BYTES)),
    ...pages,
    '/page-of-most-tags': withTags(TAGS),
    '/page-of-more-tags': withTags(TAGS + 1),
    '/over': Buffer.alloc(PAGE_BYTES + 1, 'a'),
    '/packed': gzipSync(Buffer.alloc(256 * MB, 'a')),
    '/0': Buffer.from('Arrived'),
  };
  const server = createServer(({ url = '' }, response) => {
    const body = bodies[url];
    if (url === '/silent') return;
    if (!body) return void response.writeHead(302, { location: `/${Number(url.slice(1)) - 1}` }).end();
    response.setHeader('content-type', url.startsWith('/page') ? 'text/html' : 'text/plain');
    if (url === '/packed') response.setHeader('content-encoding', 'gzip');
    response.end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    trial.configure({ sandbox: { allowedDomains: [address] } });
    const get = (path: string | number): Promise<ToolResult> =>
      trial.resultOf('web_fetch', { url: `http://${address}/${path}` });
    assertEnded(await get('text'), ToolStatus.OK, /^The build/);
    for (const path of Object.keys(pages))
      assertEnded(await get(path.slice(1)), ToolStatus.OK, /The build.*Finis/s);
    assertEnded(await get('page-of-most-tags'), ToolStatus.OK, /^The build/);
    assertEnded(await get('page-of-more-tags'), ToolStatus.OK, /^Offers\s+The build/);
    for (const path of ['over', 'packed']) assertEnded(await get(path), ToolStatus.ERROR, /limit of 5 MB/);
    assertEnded(await get(REDIRECTS), ToolStatus.OK, /Arrived/);
    assertEnded(await get(REDIRECTS + 1), ToolStatus.ERROR, /more than 10 times/);
    assertEnded(await get('silent'), ToolStatus.ERROR, /within 30 seconds/);
  } finally {
    server.close().closeAllConnections();
  }
}
