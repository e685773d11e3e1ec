import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readRecord } from '@coppice/profile/gateway-record';
import { findHome } from '@coppice/profile/home';
import { ApprovalMode, ApprovalScope, ExportFormat, ProblemCode } from '@coppice/protocol';
import { beforeEach, describe, expect, test } from 'vitest';
import { EVERYTHING, serveEverything, watchUnrulyServer } from './support/mcp/servers';
import { ANY_MODE, useWorld } from './support/world';

const env = { COPPICE_NATS_TOKEN: 'service-secret', USUAL: 'inherited' };
const world = useWorld(ANY_MODE, () => ({ env }));
let unruly;
beforeEach(async () => void (unruly = await watchUnrulyServer()));

const useUnruly = (more = {}) => world.configure({ mcpServers: { shop: { ...unruly.config, ...more } } });
const offered = () => world.model.lastRequest.toolNames.filter((name) => name.startsWith('mcp__'));
const results = () =>
  world.model.lastRequest.messages.filter(({ role }) => role === 'tool').map(({ text }) => text);
const warnings = (session) => session.events.findLast(({ change }) => change.run).change.run.warnings;

function scriptCalls(...calls) {
  for (const call of calls) world.model.callTools([call.name ? call : { name: call, arguments: {} }]);
  world.model.replyWith('Done');
}

/** Runs a turn that makes these calls, and returns what the model read of each. */
async function call(session, ...calls) {
  scriptCalls(...calls);
  expect(await session.turn('Go')).toEqual({ outcome: 'completed', answer: 'Done' });
  await session.caughtUp();
  return results().slice(results().length - calls.length);
}

function put(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

describe('server-everything', () => {
  async function expectItWorks(config) {
    world.configure({ mcpServers: { everything: config } });
    const session = await world.converse();
    const [sum, refusal, image] = await call(
      session,
      { name: 'mcp__everything__get-sum', arguments: { a: 2, b: '40' } },
      { name: 'mcp__everything__get-sum', arguments: { a: 'two' } },
      'mcp__everything__get-tiny-image',
    );
    expect(sum).toBe('The sum of 2 and 40 is 42.');
    expect(offered()).not.toContain('mcp__everything__simulate-research-query');
    expect(refusal).toContain('Invalid arguments');
    expect(image).toContain('[Image 1: image/png');
    expect(world.model.lastRequest.messages.at(-1).images).toEqual([
      expect.stringMatching(/^data:image\/png/),
    ]);
    return session;
  }

  test('works over stdio', () => expectItWorks({ command: process.execPath, args: [EVERYTHING, 'stdio'] }));

  test.each(['streamableHttp', 'sse'])(
    'works over %s, and its death in a call is one error',
    async (transport) => {
      const server = await serveEverything(transport);
      try {
        const session = await expectItWorks({ url: server.url });
        const name = 'mcp__everything__trigger-long-running-operation';
        scriptCalls({ name, arguments: { duration: 600, steps: 6000 } });
        const sent = await session.send('Go');
        await session.streamed('of 6000');
        await server.kill();
        expect(await sent.result()).toMatchObject({ outcome: 'completed' });
        expect(results().at(-1)).toMatch(/everything failed\. Connection closed.*may have taken effect/s);
      } finally {
        await server.kill();
      }
    },
  );
});

describe('a server', () => {
  test('keeps its state for one session, and costs one error when it dies or hangs', async () => {
    useUnruly({ env: { ACCOUNT: 'account-1234' } });
    const session = await world.converse();
    const names = ['count', 'complain', 'babble', 'count', 'die', 'count'];
    expect(await call(session, ...names.map((name) => `mcp__shop__${name}`))).toEqual([
      '1',
      expect.stringContaining('No such order'),
      expect.stringMatching(/shop answered wrongly\. .*"content".*\nThe call may have taken effect\.$/),
      '2',
      expect.stringContaining('It exited with code 3.\nIts last output:\nGiving up on [masked:ACCOUNT]'),
      '1',
    ]);
    expect(await call(await world.converse(), 'mcp__shop__count')).toEqual(['1']);

    useUnruly({ timeoutSeconds: 1 });
    expect(await call(session, 'mcp__shop__hang')).toEqual([
      expect.stringContaining('no answer within 1 s.'),
    ]);
    // All have ended but the other session's.
    await unruly.until(() => unruly.seen.ends === unruly.seen.starts - 1);
    useUnruly();
    expect(await call(session, 'mcp__shop__long_output')).toEqual([
      expect.stringContaining('read path=blob:'),
    ]);
  });

  test('loses only its invalid tools, which a warning names', async () => {
    useUnruly({ env: { SLOPPY: '1' } });
    const session = await world.converse();
    expect(await call(session, 'mcp__shop__count')).toEqual(['1']);
    expect(offered()).toHaveLength(8);
    const { tools } = await session.call(({ setup }) => setup.listTools({ sessionId: session.id }));
    expect(tools.map(({ name }) => name)).toEqual(world.model.lastRequest.toolNames);
    const { use } = await session.call(({ setup }) => setup.measureContext({ sessionId: session.id }));
    expect(use.parts).toContainEqual(expect.objectContaining({ source: 'shop', count: 8 }));
    expect(warnings(session)).toEqual([
      expect.stringMatching(/shop has invalid tools.*: listy \(inputSchema\.type: .*\), one with no name \(/),
    ]);
  });

  test('ends when its session is deleted, as background commands do', async () => {
    useUnruly();
    const session = await world.converse();
    const command = `exec 3<>/dev/tcp/127.0.0.1/${unruly.config.args[1]}; sleep 300`;
    await call(session, 'mcp__shop__count', { name: 'bash', arguments: { command, background: true } });
    await unruly.until(() => unruly.seen.starts === 2);
    expect(unruly.seen.ends).toBe(0);
    await world.endConversations();
    await session.call(({ sessions }) => sessions.deleteSession({ sessionId: session.id }));
    await unruly.until(() => unruly.seen.ends === 2);
  });

  test("that can't start is a warning, and holds no other back", async () => {
    const heard = [];
    const guarded = createServer((request, response) => {
      heard.push(request.headers.authorization);
      response.writeHead(401).end();
    });
    await once(guarded.listen(0, '127.0.0.1'), 'listening');
    const mcpServers = {
      guarded: {
        url: `http://127.0.0.1:${guarded.address().port}`,
        headers: { Authorization: 'Bearer ${USUAL}' },
      },
      joined: { command: 'npx --key secret' },
      missing: { command: 'no-such-program' },
      nosy: { ...unruly.config, env: { X: '${COPPICE_NATS_TOKEN}' } },
      off: { ...unruly.config, disabled: true },
      shop: { ...unruly.config, includeTools: ['count', 'die'], excludeTools: ['die'] },
      silent: { command: 'sleep', args: [300], startupTimeoutSeconds: 1 },
      unset: { url: '${NOT_SET}' },
    };
    world.configure({ mcpServers });
    const session = await world.converse();
    await call(session).finally(() => guarded.close());
    expect(offered()).toEqual(['mcp__shop__count']);
    expect(heard).toEqual(['Bearer inherited']);
    expect(warnings(session).map((warning) => warning.split('\n')[0])).toEqual([
      "The MCP server guarded didn't start. It refused access (HTTP 401). Check its `headers`, and what the account may do.",
      "The MCP server joined didn't start. There is no program npx …: if it has arguments, they go in `args`.",
      "The MCP server missing didn't start. There is no program no-such-program.",
      "The MCP server nosy can't start. It names COPPICE_NATS_TOKEN, which is kept from all tools.",
      "The MCP server silent didn't start. It gave no answer within 1 s.",
      "The MCP server unset can't start. It needs the variable NOT_SET, which isn't set.",
    ]);
  });

  test('is left by a stop at once, in a call or as it starts', async () => {
    const mute = {
      command: 'bash',
      args: ['-c', `exec 3<>/dev/tcp/127.0.0.1/${unruly.config.args[1]}; sleep 300`],
    };
    useUnruly({ ...mute, startupTimeoutSeconds: 300 });
    const session = await world.converse();
    const starting = await session.send('Go');
    await unruly.until(() => unruly.seen.starts === 1);
    await session.abort(starting);
    expect(await starting.result()).toMatchObject({ outcome: 'interrupted' });
    await unruly.until(() => unruly.seen.ends === 1);

    useUnruly();
    world.model.callTools([{ name: 'mcp__shop__hang', arguments: {} }]);
    const calling = await session.send('Go');
    await unruly.until(() => unruly.seen.hangs === 1);
    await session.abort(calling);
    await calling.result();
    expect(await session.transcript()).toContain('mcp__shop__hang: stopped');
  });
});

describe("a server's tools", () => {
  test('ask for approval, and follow saved rules in any letter case', async () => {
    useUnruly();
    const rules = join(world.cluster.home, 'profiles/default/approvals.yml');
    const session = await world.converse({ settings: { approvalMode: ApprovalMode.ASK_COMMAND } });
    scriptCalls({ name: 'mcp__shop__Look', arguments: { id: '7' } }, 'mcp__shop__Look');
    const sent = await session.send('Go');
    const question = await session.question();
    expect(question.kind.approval.subject).toBe('{\n  "id": "7"\n}');
    await session.answer(question, { $case: 'approve', approve: ApprovalScope.ALWAYS });
    expect(await sent.result()).toMatchObject({ outcome: 'completed' });
    expect(results()).toEqual(['looked', 'looked']);

    put(rules, 'allow: [{ tool: mcp__shop }]\ndeny: [{ tool: mcp__shop__die }]');
    expect(await call(session, 'mcp__shop__count', 'mcp__shop__die')).toEqual([
      '1',
      expect.stringContaining('a rule that denies this'),
    ]);
    rmSync(rules);
  });

  test('are only the read-only ones in plan mode, and can be chosen by their server', async () => {
    useUnruly();
    const toolChoice = { $case: 'tools', tools: { names: ['read', 'bash', 'mcp__shop', 'mcp__shpo'] } };
    const session = await world.converse({ settings: { planning: true, toolChoice } });
    expect(await call(session, 'mcp__shop__Look', 'mcp__shop__count')).toEqual([
      'looked',
      expect.stringContaining('no tool named "mcp__shop__count". Its tools: read, mcp__shop__Look.'),
    ]);
    expect(world.model.lastRequest.toolNames).toEqual(['read', 'mcp__shop__Look']);
    expect(warnings(session)).toEqual([expect.stringContaining('No MCP server offers mcp__shpo.')]);
  });
});

describe("a client's servers", () => {
  const set = (session, servers) =>
    session.call(({ sessions }) => sessions.setMcpServers({ sessionId: session.id, servers }));

  test('serve the session and its agents from the next run, and their secrets are written nowhere', async () => {
    const stdio = { ...unruly.config, env: { API_TOKEN: 'editor-secret', PLAIN: '${USUAL}' } };
    const servers = [{ name: 'my editor', transport: { $case: 'stdio', stdio } }];
    const session = await world.converse();
    await call(session);
    await set(session, servers);
    const [environment] = await call(session, 'mcp__my_editor__env');
    expect(JSON.parse(environment)).toMatchObject({ API_TOKEN: '[masked:API_TOKEN]', PLAIN: '${USUAL}' });

    await set(session, servers);
    world.model.callTools([{ name: 'task', arguments: { prompt: 'Count' } }]);
    scriptCalls('mcp__my_editor__count');
    await call(session);
    expect(world.model.requests.at(-2).messages.at(-1)).toMatchObject({ role: 'tool', text: '1' });
    expect(unruly.seen).toMatchObject({ starts: 2, ends: 0 });

    const written = [Buffer.from(world.cluster.logs() + JSON.stringify(session.events))];
    await session.call(async ({ exports }) => {
      for await (const { chunk } of exports.exportSession({
        sessionId: session.id,
        format: ExportFormat.JSONL,
      }))
        written.push(chunk);
      let rollout;
      while (!rollout?.current) rollout = await exports.getRollout({ sessionId: session.id });
      written.push(readFileSync(rollout.path));
    });
    expect(Buffer.concat(written).toString()).toContain('mcp__my_editor__env');
    expect(Buffer.concat(written).toString()).not.toContain('editor-secret');

    await set(session, []);
    await call(session);
    expect(offered()).toEqual([]);
  });

  test('are refused without a usable transport', async () => {
    const http = { url: 'ftp://secret', headers: {} };
    await expect(
      set(await world.converse(), [{ name: 'a', transport: { $case: 'http', http } }]),
    ).rejects.toMatchObject({
      code: ProblemCode.INVALID_ARGUMENT,
      message: 'The MCP server "a" needs an http or https URL.',
    });
  });
});

test("a directory's .mcp.json is used only as it was trusted", async () => {
  const root = world.newDirectory();
  const cwd = join(root, 'web');
  for (const dir of ['.git', 'web']) mkdirSync(join(root, dir));
  const save = (more, indent) =>
    put(
      join(root, '.mcp.json'),
      JSON.stringify(
        { mcpServers: { odd: { type: 'ws' }, shop: { ...unruly.config, ...more } } },
        null,
        indent,
      ),
    );
  const cli = (...args) => world.cluster.cli(args, { cwd });
  const env = { NODE_PATH: 'here', API_KEY: '${USUAL}', TOKEN: 'written' };
  save({ autoApprove: [], env });

  world.model.replyWith('Done');
  expect((await cli('chat', 'Go')).stderr).toMatch(/\.mcp\.json isn't trusted.*`coppice trust`/);
  expect(unruly.seen.starts).toBe(0);

  expect((await cli('trust')).stdout).toMatch(
    /shop: .*\n {4}with NODE_PATH: here\n {4}with API_KEY: \$\{USUAL\}\n {4}with TOKEN: \(hidden\)\n/,
  );
  expect((await cli('trust', '--json')).json).toEqual({ directory: root, servers: ['shop'], hooks: [] });
  save({ env }, '\t');
  expect((await cli('mcp', 'list')).stdout).toContain('  mcp__shop__count\n');
  await unruly.until(() => unruly.seen.ends === 1);
  const session = await world.converse({ cwd });
  expect(await call(session, 'mcp__shop__count')).toEqual(['1']);
  expect(warnings(session)).toEqual([expect.stringMatching(/odd can't start.*line 4: mcpServers.odd.type/)]);

  save({ env: { NODE_OPTIONS: '--no-warnings' } });
  expect(await call(session, 'mcp__shop__count')).toEqual([expect.stringContaining('no longer')]);
  expect((await cli('trust', '--list', '--json')).json.directories).toEqual([
    { directory: root, state: 'changed' },
  ]);

  save({ env });
  await cli('untrust');
  await session.call(({ sessions }) => sessions.reloadSession({ sessionId: session.id }));
  await call(session);
  expect([offered(), warnings(session)]).toEqual([[], [expect.stringContaining("isn't trusted")]]);
});

test("where the project isn't mounted, as under compose, `trust` reads .mcp.json through the host", async () => {
  const root = world.newDirectory();
  const below = join(root, 'web');
  for (const dir of ['.git', 'web']) mkdirSync(join(root, dir));
  put(join(root, '.mcp.json'), JSON.stringify({ mcpServers: { shop: unruly.config } }));
  const hideProject = join(world.newDirectory(), 'hide-project.cjs');
  put(
    hideProject,
    `const fs = require('node:fs');
     const hiding = (stat) => (path, ...rest) => stat(String(path).replace(${JSON.stringify(root)}, '$&-gone'), ...rest);
     fs.statSync = hiding(fs.statSync);
     fs.promises.stat = hiding(fs.promises.stat);`,
  );
  const { socket } = readRecord(findHome(world.cluster.env)).services.find((service) => service.socket);
  const unmounted = { NODE_OPTIONS: `--require ${hideProject}`, COPPICE_TOKEN: world.cluster.endpoint.token };
  const cli = (...args) =>
    world.cluster.cli([...args, '--json'], { env: { ...unmounted, COPPICE_GATEWAY: `unix:${socket}` } });

  expect((await world.cluster.cli(['trust', below], { env: unmounted })).stderr).toContain(
    'has no .mcp.json',
  );
  expect((await cli('trust', below)).json).toEqual({ directory: root, servers: ['shop'], hooks: [] });
  expect((await cli('trust', '--list')).json.directories).toEqual([{ directory: root, state: 'trusted' }]);
  expect(await call(await world.converse({ cwd: below }), 'mcp__shop__count')).toEqual(['1']);
  expect((await cli('untrust', below)).json).toEqual({ directory: root, wasTrusted: true });
});

test('skills are listed for the model, and read without approval unless a project links out to them', async () => {
  const [cwd, outside] = [world.newDirectory(), world.newDirectory()];
  const own = join(world.cluster.env.HOME, '.claude/skills/release');
  put(join(own, 'SKILL.md'), '---\nname: release\ndescription: Cuts a release\n---\nRead steps.md');
  put(join(own, 'steps.md'), 'Tag it');
  put(join(cwd, '.agents/skills/deploy/SKILL.md'), '---\ndisable-model-invocation: true\n---\nDeploy it');
  put(join(outside, 'SKILL.md'), 'Linked');
  symlinkSync(outside, join(cwd, '.agents/skills/linked'));

  const session = await world.converse({ cwd, settings: { approvalMode: ApprovalMode.ASK } });
  const read = (path) => ({ name: 'read', arguments: { path } });
  expect(await call(session, read(join(own, 'steps.md')))).toEqual(['1\tTag it']);
  expect(world.model.lastRequest.instructions).toContain(`- release (${own}/SKILL.md): Cuts a release`);
  expect(world.model.lastRequest.instructions).not.toContain('deploy');

  scriptCalls(read(join(outside, 'SKILL.md')));
  await session.send('Go');
  expect((await session.question()).kind.approval.reason).toContain('outside');
  rmSync(own, { recursive: true });
});

test('chat expands a prompt file, and the API pages through them', async () => {
  const cwd = world.newDirectory();
  put(join(cwd, '.claude/commands/fix.md'), '---\nargument-hint: [line]\n---\nFix line $1.');
  put(join(cwd, '.coppice/prompts/empty.md'), '');
  world.model.replyWith('Done');
  await world.cluster.cli(['chat', '/Fix 12', 'quickly'], { cwd });
  expect(world.model.lastRequest.prompt).toBe('Fix line 12.\n\nquickly');

  const { setup } = world.link.client;
  const first = await setup.listCommands({ cwd, limit: 1 });
  expect(first.commands).toMatchObject([{ name: 'empty', problem: expect.stringContaining('is empty') }]);
  expect(await setup.listCommands({ cwd, cursor: first.nextCursor })).toMatchObject({
    commands: [{ name: 'fix', argumentHint: '[line]', description: 'Fix line $1.' }],
    nextCursor: '',
  });
  await expect(setup.expandCommand({ cwd, text: '/empty' })).rejects.toMatchObject({
    code: ProblemCode.BAD_CONFIG,
  });
  for (const text of ['/fix/this path', '/unknown one'])
    expect(await setup.expandCommand({ cwd, text })).toEqual({ text, command: undefined });
});

test('the SDK is in a file of the bundle that nothing loads until a server is needed', () => {
  const dist = fileURLToPath(new URL('../../dist/', import.meta.url));
  const files = readdirSync(dist, { withFileTypes: true })
    .filter((entry) => entry.isFile() && /^(server|cli).*\.js$/.test(entry.name))
    .map(({ name }) => ({ name, text: readFileSync(join(dist, name), 'utf8') }));
  const holders = files.filter(({ text }) => text.includes('mcp-session-id'));
  expect(holders.length).toBeGreaterThan(0);
  for (const { name, text } of holders) {
    expect(text).not.toContain('function createToolbox');
    const loadsAtOnce = new RegExp(`^(var \\w+ = )?require\\("./${name}"`, 'm');
    expect(files.filter((file) => loadsAtOnce.test(file.text)).map((file) => file.name)).toEqual([]);
  }
});
