import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { ApprovalMode, ToolStatus } from '@coppice/protocol';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { madeUpKey } from './made-up-key.test-support';
import { surveyServers } from './mcp/survey';
import { Workspace } from './workspace.test-support';

const VALUE = 'v4lue-0f-the-variable';
const MASK = '[masked:SHOP_TOKEN]';

let space;
beforeEach(() => {
  space = new Workspace();
  const env = { ...space.scope.env, SHOP_TOKEN: VALUE };
  space.scope = { ...space.scope, env, secrets: [{ name: 'SHOP_TOKEN', value: VALUE }] };
});
afterEach(() => space.remove());

test("a command's result, its live output and its blob are masked", async () => {
  let live = '';
  const command = 'echo $SHOP_TOKEN; seq 20000; echo $SHOP_TOKEN; seq 20000; printf $SHOP_TOKEN';
  const { text, fullOutput } = await space.call(
    'bash',
    { command },
    { onOutput: (piece) => (live += piece) },
  );
  const blob = space.blobs.get(fullOutput.sha256).toString();
  expect(blob.match(/^\D.*/gm)).toEqual([MASK, MASK, MASK]);
  expect(live).toBe(blob);
  expect(text.match(/.*(masked|v4lue).*/g)).toEqual([MASK, MASK]);
});

test('a job that is read in the middle of a secret gives none of it', async () => {
  await space.call('bash', { command: 'mkfifo half rest' });
  const command = 'printf "key: ${SHOP_TOKEN:0:9}"; echo >half; read <rest; echo ${SHOP_TOKEN:9}';
  const [id] = /job-\w+/.exec((await space.call('bash', { command, background: true })).text);
  await space.call('bash', { command: 'read <half' });
  expect((await space.call('job', { action: 'read', id })).text).toBe(`key: \n[${id}: Running.]`);
  await space.call('bash', { command: 'echo >rest' });
  expect((await space.call('job', { action: 'read', id, waitSeconds: 50 })).text).toBe(
    `${MASK}\n[${id}: Exit code 0.]`,
  );
});

test("a wait for a job's output can't test a guess at a secret", async () => {
  const command = 'echo $SHOP_TOKEN';
  const [id] = /job-\w+/.exec((await space.call('bash', { command, background: true })).text);
  const waitFor = space.scope.env.SHOP_TOKEN.slice(0, 9);
  expect((await space.call('job', { action: 'read', id, waitFor })).text).toContain("didn't appear");
});

test('reads, searches, git, errors and diffs are masked, and the versions for a rewind are not', async () => {
  const content = `name = shop\r\ntoken = ${VALUE}\r\n`;
  space.put({ 'app.ini': content });
  await space.call('bash', { command: 'git init -q; git add .' });
  const results = [
    await space.call('read', { path: 'app.ini' }),
    await space.call('grep', { pattern: 'token' }),
    await space.call('git', { command: 'diff', options: ['--staged'] }),
    await space.call('edit', { path: 'app.ini', oldText: 'token  =', newText: 'key =' }),
    await space.call('edit', { path: 'app.ini', oldText: 'shop', newText: 'store' }),
  ];
  for (const { text, diff } of results) expect(text + diff).toContain(`token = ${MASK}`);
  expect(results[2].text).toContain(`${MASK}\r\n`);
  expect(space.blobs.get(results[4].fileChanges[0].before.sha256).toString()).toBe(content);
});

test('edit and write put the secret back where the model has its mask, and write no mask', async () => {
  space.put({ 'app.ini': `a = 1\ntoken = ${VALUE}\n` });
  await space.call('edit', { path: 'app.ini', oldText: `1\ntoken = ${MASK}`, newText: `2\nkey = "${MASK}"` });
  expect(space.text('app.ini')).toBe(`a = 2\nkey = "${VALUE}"\n`);
  await space.call('read', { path: 'app.ini' });
  await space.call('write', { path: 'app.ini', content: `key = ${MASK}\nb = 3\n` });
  expect(space.text('app.ini')).toBe(`key = ${VALUE}\nb = 3\n`);

  expect((await space.call('write', { path: 'copy.ini', content: MASK })).text).toContain(
    "this file doesn't hold",
  );
  expect(existsSync(space.path('copy.ini'))).toBe(false);
});

test("a page, a diff or an error that begins inside a private key doesn't show it", async () => {
  const key = madeUpKey(241);
  space.put({ 'deploy.yml': `${key}port: 1\n` });
  const lines = key.split('\n').slice(1, -2);
  const shown = [
    (await space.call('read', { path: 'deploy.yml', offset: 3 })).text,
    (await space.call('edit', { path: 'deploy.yml', oldText: `${lines[2]} \n`, newText: 'x' })).text,
    (await space.call('edit', { path: 'deploy.yml', oldText: 'port: 1', newText: 'port: 2' })).diff,
  ];
  for (const text of shown) {
    expect(text).toContain('[masked:private-key');
    expect(lines.filter((line) => text.includes(line))).toEqual([]);
  }
});

test("a cut in a long line doesn't show half of a secret", async () => {
  space.put({ 'bundle.js': `${VALUE};`.repeat(5000) });
  const shown = [
    await space.call('read', { path: 'bundle.js', column: 4 }),
    await space.call('grep', { pattern: '(?<=.{500})v4lue' }),
  ];
  for (const { text } of shown) {
    expect(text).toContain(MASK);
    expect(text).not.toMatch(/v4|0f|variable/);
  }
});

test('a read that the user approves is not masked, and only such a read', async () => {
  space.put({ '.env': VALUE, 'app.ini': VALUE });
  const outcome = async (name, args) => {
    const prepared = await space.prepare(name, args);
    const { text } = await space.run(prepared);
    return `${prepared.approval ? 'asks' : 'runs'}, ${text.includes(VALUE) ? 'shown' : text.includes(MASK) && 'masked'}`;
  };
  expect(await outcome('read', { path: '.env', unmasked: true })).toBe('runs, masked');
  space.scope = { ...space.scope, policy: { mode: ApprovalMode.ASK_COMMAND, allow: [], deny: [] } };
  expect(await outcome('read', { path: '.env' })).toBe('asks, shown');
  expect(await outcome('read', { path: 'app.ini' })).toBe('runs, masked');
  expect(await outcome('read', { path: 'app.ini', unmasked: true })).toBe('asks, shown');
  expect(await outcome('grep', { path: '.env', pattern: '.' })).toBe('asks, masked');
});

test.each([
  ['.netrc', 'machine shop.test login ann password §\n', 'opensesame'],
  ['.pgpass', 'shop.test:5432:orders:ann:§\n', 'open sesame'],
  ['config/secrets.yml', '# shop.test\nproduction:\n  stripe: §\n', 'opensesame'],
  ['.docker/config.json', '{"auths": {"shop.test": {"auth": "§"}}}', 'YWxpY2U6c2VzYW1l'],
  ['.kube/config', 'name: shop.test\nclient-key-data: §\n', 'TUlJRXZRSUJBREFO'],
  ['deploy/prod.env', 'HOST=shop.test\nSIGNING_KEY=§\n', 'opensesame'],
  ['config/master.key', '§\n# shop.test\n', '9f86d081884c7d659a2feaa0c55ad015'],
])('auto reads %s without asking, and shows no secret of it', async (path, template, secret) => {
  const content = template.replace('§', secret);
  space.put({ [path]: content });
  const read = await space.call('read', { path });
  const shown = [
    read,
    await space.call('grep', { path, pattern: '.' }),
    await space.call('bash', { command: `cat ${path}` }),
    await space.call('edit', { path, oldText: 'shop.test', newText: 'store.test' }),
  ];
  for (const { text, diff } of shown) {
    expect(text + diff).toMatch(/^(?=.*shop\.test)(?=.*\[masked:)/s);
    expect(text + diff).not.toContain(secret);
  }
  const [mask] = /\[masked:.*?\]/.exec((await space.call('read', { path })).text);
  await space.call('write', { path, content: template.replace('§', mask) });
  expect(space.text(path)).toBe(content);
});

test('a command with a mask in it is refused', async () => {
  expect(await space.call('bash', { command: `echo ${MASK} >file` })).toMatchObject({
    status: ToolStatus.ERROR,
    text: expect.stringContaining('only stands for a secret'),
  });
});

const TOKEN_BODY = 'aB3dE5gH7jK9'.repeat(3);
const PEM = madeUpKey(48);

test.each([
  ['app.conf', 'DB_PASSWORD=k3ep1tSafe', 'DB_PASSWORD=§', 'X=§'],
  ['app.conf', 'DB_PASSWORD=k3ep1tSafe', 'DB_PASSWORD', 'X'],
  ['app.yml', 'password: k3ep1tSafe', '§', '§\ncopy: §'],
  ['app.yml', 'url: redis://app:k3ep1tSafe@cache', '@cache', ''],
  ['app.yml', `github: ghp_${TOKEN_BODY}`, 'ghp_', ''],
  ['app.yml', PEM.split('-----END')[0], '-----BEGIN PRIVATE KEY-----', ''],
  ['web/.env', 'DB_PASSWORD=k3ep1tSafe', 'DB_PASSWORD', 'DB_LOGIN'],
  ['.netrc', 'machine shop login ann password opensesame', 'password', 'port'],
  ['.env', `SHOP_TOKEN=${VALUE}`, 'SHOP_TOKEN', 'SHOP'],
])(
  'a change that would unmask a secret is refused: case %#, in %s',
  async (path, content, oldText, newText) => {
    space.put({ [path]: content });
    const [mask] = /\[masked:.*?\]/.exec((await space.call('read', { path })).text);
    const edit = { path, oldText: oldText.replaceAll('§', mask), newText: newText.replaceAll('§', mask) };
    const refusal = `${mask} would no longer be known as a secret`;
    expect((await space.call('edit', edit)).text).toContain(refusal);
    expect(space.text(path)).toBe(content);
  },
);

test('so is a write that would', async () => {
  space.put({ 'app.yml': 'password: k3ep1tSafe' });
  const [mask] = /\[masked:.*?\]/.exec((await space.call('read', { path: 'app.yml' })).text);
  const { text } = await space.call('write', { path: 'app.yml', content: `x: ${mask}` });
  expect(text).toContain('would no longer be known as a secret');
  expect(space.text('app.yml')).toBe('password: k3ep1tSafe');
});

test('a secret can get another name that marks it, or be removed', async () => {
  space.put({ '.env': `SHOP_TOKEN=${VALUE}\n`, 'app.yml': 'password: k3ep1tSafe\nport: 1\n' });
  await space.call('edit', { path: '.env', oldText: 'SHOP_TOKEN', newText: 'STORE_PASS' });
  expect(space.text('.env')).toBe(`STORE_PASS=${VALUE}\n`);
  await space.call('edit', { path: 'app.yml', oldText: 'password', newText: 'db_secret' });
  expect(space.text('app.yml')).toBe('db_secret: k3ep1tSafe\nport: 1\n');
  await space.call('read', { path: 'app.yml' });
  await space.call('write', { path: 'app.yml', content: 'port: 1\n' });
  expect(space.text('app.yml')).toBe('port: 1\n');
});

test("an MCP result is masked, with what its server was given, and those masks aren't written", async () => {
  const server = fileURLToPath(new URL('../test/modern-mcp-server.js', import.meta.url));
  const env = { SERVER_KEY: 'given-to-the-server', REGION: 'north-east' };
  const launch = {
    name: 'shop',
    target: {
      type: 'stdio',
      command: process.execPath,
      args: [server, 'stdio'],
      env,
      inheritedEnv: {},
      cwd: space.cwd,
    },
    timeoutSeconds: 60,
    startupTimeoutSeconds: 60,
    offers: () => true,
  };
  const [{ tools }] = await surveyServers(
    space.toolbox.mcp,
    'session',
    [launch],
    new AbortController().signal,
  );
  space.scope = { ...space.scope, mcp: { tools, launchOf: async () => launch } };
  const region = `${env.REGION} ${env.SERVER_KEY} ${VALUE} ghp_${TOKEN_BODY}`;
  const { text } = await space.call('mcp__shop__stock', { region });
  expect(text.replace(/github-\w+/, 'github')).toBe(
    `7 in north-east [masked:SERVER_KEY] ${MASK} [masked:github]`,
  );
  expect((await space.call('write', { path: 'stock.txt', content: text })).text).toContain(
    "[masked:SERVER_KEY] stands for a secret that this file doesn't hold",
  );
});

test('a login that a variable has moved is a file of secrets', async () => {
  space.put({ 'agent/auth.json': '{}', 'agent/notes.md': '', 'b.yml': '' });
  const env = {
    ...space.scope.env,
    CODEX_HOME: space.path('agent'),
    KUBECONFIG: `/a.yml:${space.path('b.yml')}`,
  };
  space.scope = { ...space.scope, env, policy: { mode: ApprovalMode.ASK_COMMAND, allow: [], deny: [] } };
  const asks = async (path) => (await space.prepare('read', { path })).approval !== undefined;
  expect([await asks('agent/auth.json'), await asks('b.yml'), await asks('agent/notes.md')]).toEqual([
    true,
    true,
    false,
  ]);
});
