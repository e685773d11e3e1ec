import { brotliCompressSync, gzipSync } from 'node:zlib';
import { ApprovalMode, ApprovalRule, ApprovalScope, ToolStatus } from '@coppice/protocol';
import { startFakeWeb } from '@coppice/testing';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { ConnectionGate } from '../sandbox/connections';
import { download, MAX_BODY_BYTES } from '../web/download';
import { Workspace } from '../workspace.test-support';

const TEXT = { 'content-type': 'text/plain' };
const ONCE = { $case: 'approve', approve: ApprovalScope.ONCE };

let space, web, pages, asked;
beforeEach(async () => {
  [space, pages, asked] = [new Workspace(), {}, []];
  web = await startFakeWeb(
    (request, response) => {
      const page = pages[request.url] ?? [404, TEXT, 'No such page'];
      if (typeof page === 'function') page(response);
      else response.writeHead(page[0], page[1]).end(page[2]);
    },
    { 'inward.test': '127.0.0.1' },
  );
  setRules([{ domain: web.address }]);
});
afterEach(() => (web.stop(), space.remove()));

function setRules(allow, deny = [], env = {}) {
  const [allowing, denying] = [allow, deny].map((rules) => rules.map((rule) => ApprovalRule.create(rule)));
  const policy = { mode: ApprovalMode.ASK_COMMAND, allow: allowing, deny: denying };
  space.scope = { ...space.scope, policy, env: { ...space.scope.env, ...env } };
}

function fetchUrl(url, { answers = [], ...io } = {}) {
  const ask = async (request) => (asked.push(request), { kind: answers.shift() });
  return space.call('web_fetch', { url }, { ask, ...io });
}

function fetchPage(page, io) {
  pages['/'] = page;
  return fetchUrl(`http://${web.address}/`, io);
}

const redirect = (location) => [302, { location }, ''];

test('a page comes as Markdown in its own charset, with whole links and without its scripts', async () => {
  const html = `<!doctype html><meta charset="windows-1252"><title>Caf\xe9</title><nav><a href="/">Home</a></nav>
    <main><h2>Set-up</h2><p>It costs 5 \x80. See <a href="api">the API</a>.</p><script>alert(1)</script>
    <pre><code class="language-js">go();</code></pre></main>`;
  const headers = { 'content-type': 'text/html', 'content-encoding': 'gzip' };
  expect((await fetchPage([200, headers, gzipSync(Buffer.from(html, 'latin1'))])).text).toBe(
    `# Café\n\n## Set-up\n\nIt costs 5 €. See [the API](http://${web.address}/api).\n\n\`\`\`js\ngo();\n\`\`\``,
  );
});

test('a large page comes whole, without its menus and scripts', async () => {
  const rows = Array.from({ length: 4000 }, (_, row) => `<tr><td>${row}</td><td>Row</td></tr>`).join('');
  const html = `<title>Codes</title><nav><a href="/">Home</a></nav><script>alert(1)</script>
    <p>See <a href="api">the API</a>. <img alt="Logo" src="data:image/png;base64,AAAA"></p>
    <table><tr><th>Code</th><th>Name</th></tr>${rows}</table>`;
  const { fullOutput } = await fetchPage([200, { 'content-type': 'text/html' }, html]);
  expect(space.blobs.get(fullOutput.sha256).toString().split('\n')).toEqual([
    ...['Codes', '', `See [the API](http://${web.address}/api). ![Logo]()`, ''],
    ...['| Code | Name |', '| --- | --- |'],
    ...Array.from({ length: 4000 }, (_, row) => `| ${row} | Row |`),
  ]);
});

test.each([
  ['JSON', { 'content-type': 'application/problem+json' }, '{"a": "<b>"}', '{"a": "<b>"}'],
  ['text with a BOM', TEXT, Buffer.from('\uFEFF<p>é', 'utf16le'), '<p>é'],
  ['text with no type', {}, 'plain', 'plain'],
  ['Brotli', { ...TEXT, 'content-encoding': 'br' }, brotliCompressSync('small'), 'small'],
])('%s passes through', async (_, headers, body, text) => {
  expect(await fetchPage([200, headers, body])).toMatchObject({ status: ToolStatus.OK, text });
});

test('the middle of a long text can be read from a blob', async () => {
  const text = 'A line of the manual\n'.repeat(5000);
  const { fullOutput } = await fetchPage([200, TEXT, text]);
  expect(space.blobs.get(fullOutput.sha256).toString()).toBe(text);
});

test.each([
  [
    'a PDF',
    () => [200, { 'content-type': 'application/pdf' }, '%PDF'],
    'is application/pdf, and web_fetch reads only',
  ],
  ['bytes with no type', () => [200, {}, Buffer.from([1, 0, 2])], 'is binary'],
  ['a failure', () => [503, TEXT, 'Come back later'], 'answered 503 Service Unavailable.\nCome back later'],
  ['a loop of redirects', () => redirect('/'), 'redirects more than 10 times'],
  ['a redirect to a file', () => redirect(`file://${space.cwd}`), 'which is no http or https URL'],
  ['too much', () => [200, TEXT, Buffer.alloc(MAX_BODY_BYTES + 1, 'a')], 'over the limit of 5 MB'],
  [
    'too much once it is unpacked',
    () => [200, { ...TEXT, 'content-encoding': 'gzip' }, gzipSync(Buffer.alloc(MAX_BODY_BYTES + 1, 'a'))],
    'over the limit of 5 MB',
  ],
  [
    'half of an answer',
    () => (response) =>
      response.writeHead(200, { ...TEXT, 'content-length': 9 }).write('half', () => response.destroy()),
    'broke off',
  ],
])('%s is an error that says so', async (_, page, message) => {
  expect(await fetchPage(page())).toMatchObject({
    status: ToolStatus.ERROR,
    text: expect.stringContaining(message),
  });
});

test('an answer that never ends is given up at the limit of time, or at a stop', async () => {
  const stop = new AbortController();
  const stopped = await fetchPage((response) => response.write('more', () => stop.abort()), {
    signal: stop.signal,
  });
  expect(stopped.status).toBe(ToolStatus.STOPPED);

  const gate = new ConnectionGate({ rules: { allow: [{ host: '127.0.0.1' }], deny: [] } });
  const options = { gate, env: {}, signal: new AbortController().signal, checkType() {}, limitMs: 20 };
  await expect(download(new URL(`http://${web.address}/`), options)).rejects.toThrow("wasn't fetched within");
});

test("each new domain of a redirect asks, and all go through the session's proxy", async () => {
  setRules([], [], web.proxyEnv);
  pages = {
    'http://a.test/?q=1': redirect('/next'),
    'http://a.test/next': redirect('http://b.test/'),
    'http://b.test/': [200, TEXT, 'Here'],
  };
  const { text } = await fetchUrl('http://a.test/?q=1', { answers: [ONCE, ONCE] });
  expect(text).toBe('Here\n[It was redirected to http://b.test/]');
  expect(asked).toMatchObject([
    {
      toolName: 'web_fetch',
      reason: 'The agent wants to fetch http://a.test/?q=1',
      rules: [{ domain: 'a.test' }],
    },
    { domain: 'b.test', reason: 'http://a.test/?q=1 redirects to http://b.test/' },
  ]);

  const denied = await fetchUrl('http://a.test/next', { answers: [ONCE, { $case: 'deny', deny: 'No' }] });
  expect(denied).toMatchObject({
    status: ToolStatus.DENIED,
    text: expect.stringContaining('b.test. It was denied: No'),
  });
  expect(web.requests.at(-1)).toBe('http://a.test/next');
});

test('a rule for the tool allows every public domain, but no redirect gets past a deny rule or to this machine', async () => {
  setRules([{ toolName: 'web_fetch' }], [{ domain: '*.b.test' }], web.proxyEnv);
  const [, port] = web.address.split(':');
  for (const target of ['www.b.test', web.address, `inward.test:${port}`, `0x7f.1:${port}`]) {
    pages['http://a.test/'] = redirect(`http://${target}/`);
    expect((await fetchUrl('http://a.test/')).status).toBe(ToolStatus.DENIED);
  }
  expect([new Set(web.requests), asked]).toEqual([new Set(['http://a.test/']), []]);
});

test.each([
  ['/?key=[masked:KEY]', 'a secret or the mask'],
  ['/?key=%5Bmasked%3AKEY%5D', 'a secret or the mask'],
  ['/a-long-%76alue-of-the-user', 'a secret or the mask'],
  ['/a-long-va\tlue-of-the-user', 'a secret or the mask'],
])('a URL that ends in %j is never sent', async (path, message) => {
  space.scope = { ...space.scope, secrets: [{ name: 'KEY', value: 'a-long-value-of-the-user' }] };
  expect((await fetchUrl(`http://${web.address}${path}`)).text).toContain(message);
  expect(web.requests).toEqual([]);
});

test('only a whole web address with no login is taken', async () => {
  for (const url of ['a.test/page', `file://${space.cwd}`, `http://me@${web.address}/`])
    expect(await space.prepare('web_fetch', { url })).toMatchObject({ kind: 'refused' });
});
