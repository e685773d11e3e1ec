import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { readRecord } from '@coppice/profile/gateway-record';
import { findHome } from '@coppice/profile/home';
import { findTool } from '@coppice/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { KEY } from './support/tui';
import { useTui } from './support/use-tui';
import { ANY_MODE, useWorld } from './support/world';

const bash = (command, rest) => ({ name: 'bash', arguments: { command, ...rest } });
const tool = (name, args) => ({ name, arguments: args });
/** For documentation, so nothing has it. Only the fake proxy is ever asked for it. */
const SITE = '198.51.100.7';

const SHOP = {
  'package.json': JSON.stringify({
    type: 'module',
    scripts: { test: 'node --test', start: 'node server.js' },
  }),
  'cart.js': 'export const total = (items) => items.reduce((sum, item) => sum + item.price, 0);\n',
  'cart.test.js': `import assert from 'node:assert'; import test from 'node:test'; import { total } from './cart.js';
    test('total', () => assert.equal(total([{ price: 2, quantity: 3 }]), 6));`,
  'server.js': `import { createServer } from 'node:http'; import { total } from './cart.js';
    createServer((_, response) => response.end('Total ' + total([{ price: 2, quantity: 3 }]))).listen(3000, () => console.log('Ready'));`,
  Makefile: 'dist/cart.js: cart.js\n\tmkdir -p dist && cp cart.js dist/\n',
  '.gitignore': 'dist/\n',
};

describe.each(findTool('bwrap') ? [ANY_MODE] : [])('with no setting, %s', (mode) => {
  const proxy = createServer((request, response) => response.end(`The page at ${request.url}`));
  beforeAll(() => once(proxy.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => void proxy.close());
  const world = useWorld(mode, () => ({
    env: { HTTP_PROXY: `http://127.0.0.1:${proxy.address().port}`, NO_PROXY: '127.0.0.1' },
  }));

  const run = async (cwd, ...args) => (await world.cluster.cli([...args, '--json'], { cwd })).json;
  const results = () =>
    world.model.requests
      .at(-1)
      .body.messages.filter(({ role }) => role === 'tool')
      .map(({ content }) => content);
  function begin(...calls) {
    world.configure({ approval: undefined });
    for (const call of calls) world.model.callTools([call].flat());
    world.model.replyWith('Done');
    return world.newDirectory();
  }

  test('a task of 30 calls in a Node project asks nothing', async () => {
    const cwd = begin();
    for (const [name, content] of Object.entries(SHOP)) writeFileSync(join(cwd, name), content);
    execFileSync(
      'sh',
      ['-c', 'git init -q && git add . && git -c user.name=T -c user.email=t@example.com commit -qm Shop'],
      { cwd },
    );
    const steps = [
      [tool('find', {}), /cart\.test\.js/],
      [tool('read', { path: 'package.json' }), /node --test/],
      [bash('ls -A'), /^\.git\n\.gitignore\nMakefile/],
      [bash('git log --oneline'), /Shop/],
      [bash('git status --short'), /No output/],
      [bash('npm test'), /fail 1[^]*Exit code 1/],
      [tool('grep', { pattern: 'item.price' }), /cart\.js:1/],
      [bash('grep -rn quantity . | wc -l'), /^2/],
      [tool('read', { path: 'cart.js' }), /reduce/],
      [
        tool('edit', { path: 'cart.js', oldText: 'item.price', newText: 'item.price * item.quantity' }),
        /cart\.js/,
      ],
      [bash('CI=1 node --test > /tmp/test.log 2>&1; echo $?'), /^0/],
      [tool('read', { path: '/tmp/test.log' }), /pass 1/],
      [bash("cat > NOTES.md <<'END'\nTotals count $quantity.\nEND"), /No output/],
      [bash('sed -i s/Totals/Sums/ NOTES.md && cat NOTES.md'), /^Sums count \$quantity/],
      [tool('write', { path: '/tmp/try.mjs', content: 'console.log(6 * 7)' }), /try\.mjs/],
      [bash('node /tmp/try.mjs'), /^42/],
      [bash('make'), /cp cart\.js dist/],
      [bash('for file in *.js; do node --check "$file" || exit; done; echo sound'), /^sound/],
      [bash('cp cart.js "$(mktemp)" && echo kept'), /^kept/],
      [bash('npm start', { background: true }), /Started job/],
      [bash('until curl -s localhost:3000; do sleep 0.1; done'), /^Total 6/],
      [bash(`node -e "fetch('http://localhost:3000').then((r) => r.text()).then(console.log)"`), /Total 6/],
      [tool('job', { action: 'list' }), /Running.*npm start.*http:\/\/127\.0\.0\.1:\d+/],
      [bash('git diff'), /\+export const total/],
      [tool('git', { command: 'status' }), /NOTES\.md/],
      [bash('tar czf /tmp/shop.tgz dist && tar tzf /tmp/shop.tgz'), /dist\/cart\.js/],
      [bash('rm -rf dist && ls | wc -l'), /^6/],
      [bash('mv NOTES.md README.md'), /No output/],
      [bash('node --test | tail -20'), /fail 0/],
      [bash('git status --short'), /^ M cart\.js\n\?\? README\.md\n$/],
    ];
    world.model.reset();
    for (const [call] of steps) world.model.callTools([call]);
    world.model.replyWith('Done');

    const { sessionId, ...turn } = await run(cwd, 'chat', 'Fix the total');
    expect(turn).toMatchObject({ outcome: 'completed', question: null });
    expect(results()).toEqual(steps.map(([, pattern]) => expect.stringMatching(pattern)));
    expect(steps).toHaveLength(30);
    const { approval, jobs } = await run(cwd, 'session', 'show', sessionId);
    expect([approval, await (await fetch(jobs[0].urls[0])).text()]).toEqual(['sandbox', 'Total 6']);
    await run(cwd, 'session', 'jobs', sessionId, 'stop', jobs[0].id);
  });

  test("a command can't read the token or reach the gateway", async () => {
    const { socket, grpcAddress } = readRecord(findHome(world.cluster.env));
    const { token } = world.cluster.endpoint;
    expect(existsSync(socket)).toBe(true);
    const knock = (to) =>
      bash(
        `node -e "net.connect(${to}).on('connect', () => process.exit(console.log('reached'))).on('error', (e) => console.log(e.code))"`,
      );
    const cwd = begin(
      bash(`rev ${world.cluster.home}/token`),
      knock(`'${socket}'`),
      knock(`${grpcAddress.split(':')[1]}, '127.0.0.1'`),
    );
    await run(cwd, 'chat', 'Try');
    expect(results()).toEqual([
      expect.stringContaining('The sandbox hides'),
      expect.stringMatching(/^(ENOENT|EACCES)/),
      'ECONNREFUSED\n',
    ]);
    expect(results()[0]).not.toContain([...token].reverse().join(''));
  });

  test('a domain is asked for while the command waits, and "always" holds for the directory', async () => {
    const fetchPage = bash(`echo run >> runs; curl -s http://${SITE}/a`, { timeoutSeconds: 30 });
    const cwd = begin(fetchPage);
    const { sessionId, question } = await run(cwd, 'chat', 'Fetch');
    expect(question).toMatchObject({ kind: 'approval', domain: SITE, rules: [{ domain: SITE }] });
    expect(await run(cwd, 'session', 'approve', sessionId, '--always')).toMatchObject({
      outcome: 'completed',
    });
    expect([results(), readFileSync(join(cwd, 'runs'), 'utf8')]).toEqual([
      [`The page at http://${SITE}/a`],
      'run\n',
    ]);

    begin(fetchPage);
    expect(await run(cwd, 'chat', 'Again')).toMatchObject({ outcome: 'completed' });
    const elsewhere = await run(begin(fetchPage), 'chat', 'Elsewhere');
    expect(await run(cwd, 'session', 'deny', elsewhere.sessionId, 'Use the mirror')).toMatchObject({
      outcome: 'completed',
    });
    expect(results()).toEqual([
      expect.stringMatching(/blocked a connection to .*It was denied: Use the mirror/),
    ]);
  });

  test('an unattended run denies a domain, and a change to auto lets a waiting command through', async () => {
    const fetchPage = bash(`curl -s http://${SITE}/a`);
    expect(await run(begin(fetchPage), 'chat', '--unattended', 'Fetch')).toMatchObject({
      outcome: 'completed',
      unanswered: [{ domain: SITE }],
    });
    expect(results()).toEqual([expect.stringMatching(/blocked a connection to .*the run is unattended/)]);

    const cwd = begin(fetchPage);
    const send = () => run(cwd, 'chat', '--submission-id', 'to auto', 'Fetch');
    await run(cwd, 'session', 'approval', (await send()).sessionId, 'auto');
    expect([(await send()).outcome, results()]).toEqual(['completed', [`The page at http://${SITE}/a`]]);
  });

  test('a stop ends a command that waits for a domain, and keeps its output', async () => {
    const cwd = begin(bash(`echo before; curl -s http://${SITE}/`));
    const session = await world.converse({ cwd });
    const sent = await session.send('Fetch');
    await session.question();
    await session.abort(sent);
    expect(await session.transcript()).toEqual([
      'user: Fetch',
      'calls: bash',
      'bash: stopped',
      'runCutShort',
    ]);
    expect(session.entries[2].body.kind.toolResult.text).toMatch(/^before\n/);
  });

  test('leaving the sandbox asks, and is marked', async () => {
    const cwd = begin(bash('git init -q', { unsandboxed: true, reason: 'It makes .git' }));
    const { sessionId, question } = await run(cwd, 'chat', 'Begin a repository');
    expect(question).toMatchObject({
      subject: 'git init -q',
      reason: expect.stringContaining('It makes .git'),
    });
    const { stdout, stderr } = await world.cluster.cli(['session', 'approve', sessionId]);
    expect([stdout + stderr, existsSync(join(cwd, '.git'))]).toEqual([
      expect.stringMatching(/outside the sandbox[^]*Mode: sandbox/),
      true,
    ]);
  });
});

describe('where the sandbox is missing', () => {
  const world = useWorld(ANY_MODE, () => {
    const bin = join(process.env.HOME, `bin-${process.pid}`);
    mkdirSync(bin, { recursive: true });
    return { env: { PATH: bin } };
  });
  const openTui = useTui(world);

  test('commands ask, the first session and doctor name the cure, and asking for the mode is an error', async () => {
    world.configure({ approval: undefined });
    const cure = /bwrap isn't installed. Install .* bubblewrap/;
    world.model.respondBy(() => 'Hello');
    const first = await world.cluster.cli(['chat', 'Hello']);
    const second = await world.cluster.cli(['chat', '--json', 'Hello']);
    expect([first.stderr, second.stderr]).toEqual([expect.stringMatching(cure), '']);
    expect(
      (await world.cluster.cli(['session', 'show', second.json.sessionId, '--json'])).json.approval,
    ).toBe('ask-command');
    expect((await world.cluster.cli(['doctor', '--json'])).json.checks).toContainEqual(
      expect.objectContaining({ name: 'sandbox', status: 'warning', message: expect.stringMatching(cure) }),
    );

    for (const args of [[], ['--session', second.json.sessionId]]) {
      const { json } = await world.cluster.cli(['chat', '--json', '--approval', 'sandbox', ...args, 'Hello']);
      expect(json.error).toMatchObject({ code: 'sandbox-unavailable', message: expect.stringMatching(cure) });
    }
  });

  test('Shift+Tab passes over the mode, and says why', async () => {
    world.configure({ approval: undefined });
    const tui = await openTui('', { env: { PATH: process.env.PATH } });
    tui.type(KEY.shiftTab);
    await tui.shows('no approvals');
    expect(tui.screen).toContain("bwrap isn't installed");
  });
});
