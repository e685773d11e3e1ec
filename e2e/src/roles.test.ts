import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ApprovalMode, ApprovalScope } from '@coppice/protocol';
import { afterEach, describe, expect, test } from '@jest/globals';
import { MODES, useWorld } from './support/world';

const call = (name, args) => ({ name, arguments: args });

describe.each(MODES)('%s', (mode) => {
  const world = useWorld(mode);
  const cli = (...args) => world.cluster.cli([...args, '--json']);
  const pathOf = (name) => join(world.cluster.home, 'profiles/default', name);
  const put = (name, text) => (
    mkdirSync(dirname(pathOf(name)), { recursive: true }),
    writeFileSync(pathOf(name), text)
  );
  afterEach(() =>
    ['roles', 'memory'].forEach((name) => rmSync(pathOf(name), { recursive: true, force: true })),
  );

  /** The system prompt of one more turn. */
  async function promptOf(sessionId) {
    world.model.replyWith('Yes');
    const request = { sessionId, submissionId: randomUUID(), message: { text: 'go' } };
    await world.link.call(({ inputs }) => inputs.submitInput(request));
    await world.link.call(({ watch }) => watch.waitForInput(request));
    return world.model.lastRequest.instructions;
  }

  test('--role begins a session, and only that', async () => {
    put('roles/Critic.md', '\uFEFF# A critic\r\nFind fault.\r\n');
    expect((await cli('profile', 'roles')).json.roles).toMatchObject([
      { name: 'coder', builtIn: true },
      { name: 'critic', builtIn: false, description: 'A critic', problem: null },
      { name: 'scribe', builtIn: true },
    ]);
    world.model.replyWith('Yes');
    const { sessionId } = (await cli('chat', '--role', 'SCRIBE', 'hello')).json;
    expect(world.model.lastRequest.instructions).toMatch(/^You are Coppice, a writer/);
    expect(world.model.lastRequest.toolNames).toContain('bash');
    expect((await cli('session', 'show', sessionId)).json.role).toBe('scribe');

    const unknown = await world.cluster.cli(['chat', '--role', 'poet', 'hello']);
    expect([unknown.exitCode, unknown.stderr]).toEqual([1, expect.stringContaining('coder, critic, scribe')]);
  });

  test('a role stays with its session, its forks and its agents, until a reload', async () => {
    put('roles/critic.md', 'First text');
    const session = await world.converse({ role: 'critic' });
    const sessionId = session.id;
    const reload = () => session.call(({ sessions }) => sessions.reloadSession({ sessionId }));
    put('roles/critic.md', 'Second text');
    expect(await promptOf(sessionId)).toMatch(/^First text\n/);

    await session.call(({ sessions }) => sessions.moveSession({ sessionId, cwd: world.newDirectory() }));
    for (const side of [false, true]) {
      const fork = await session.call(({ tree }) =>
        tree.forkSession({ sessionId, forkId: randomUUID(), side }),
      );
      expect([fork.session.role, await promptOf(fork.session.id)]).toEqual([
        'critic',
        expect.stringMatching(/^First text/),
      ]);
    }
    world.model.callTools([call('task', { prompt: 'look' })]);
    world.model.replyWith('Looked');
    world.model.replyWith('Done');
    await session.turn('delegate');
    const starts = world.model.requests
      .slice(-3)
      .map(({ prompt, instructions }) => `${prompt}: ${instructions.slice(0, 5)}`);
    expect(starts).toEqual(['delegate: First', 'look: First', 'delegate: First']);

    await reload();
    expect(await promptOf(sessionId)).toMatch(/^Second text/);
    rmSync(pathOf('roles/critic.md'));
    await reload();
    expect(await promptOf(sessionId)).toMatch(/^Second text/);
  });

  test("what is remembered is in later sessions' prompts, and a summary adds nothing", async () => {
    put('memory/USER.md', '\uFEFFName: Ada\r\nLikes tea');
    const session = await world.converse({ settings: { approvalMode: ApprovalMode.ASK } });
    world.model.callTools([
      call('remember', { text: 'Prefers tabs', about: 'user' }),
      call('remember', { text: 'CI runs on ARM' }),
    ]);
    world.model.replyWith('Noted');
    const sent = await session.send('note these');
    const question = await session.question();
    expect(question.kind.approval.subject).toBe('USER.md: Prefers tabs');
    expect(readFileSync(pathOf('memory/USER.md'), 'utf8')).not.toContain('tabs');
    await session.answer(question, { $case: 'approve', approve: ApprovalScope.SESSION });
    expect(await sent.result()).toEqual({ outcome: 'completed', answer: 'Noted' });

    world.model.replyWith('SUMMARY');
    await session.call(({ runs }) => runs.compactSession({ sessionId: session.id }));
    await session.until(() => session.session.counts.compactions === 1 && !session.session.activeRun);
    expect(readFileSync(pathOf('memory/MEMORY.md'), 'utf8')).toBe('- CI runs on ARM\n');
    expect(await promptOf((await world.converse()).id)).toMatch(
      /USER\.md\n\nName: Ada\nLikes tea\n- Prefers tabs\n\n# .*MEMORY\.md\n\n- CI runs on ARM$/,
    );
  });

  test('recall reads what was compacted, also in plan mode, and a long entry in pages', async () => {
    const session = await world.converse();
    const long = `${'x '.repeat(5000)}the code is plum`;
    for (const [prompt, reply] of [
      ['first', long],
      ['second', 'Yes'],
    ]) {
      world.model.replyWith(reply);
      await session.turn(prompt);
    }
    world.model.replyWith('SUMMARY');
    await session.call(({ runs }) => runs.compactSession({ sessionId: session.id }));
    const asked = [
      { query: 'PLUM' },
      { query: 'second' },
      { entry: 2 },
      { entry: 2, offset: 8000 },
      { entry: 3 },
      {},
    ];
    world.model.callTools(asked.map((args) => call('recall', args)));
    world.model.replyWith('Found');
    await session.turn('look it up', { settings: { planning: true } });

    const results = world.model.lastRequest.messages.filter(({ role }) => role === 'tool');
    expect(results.map(({ text }) => text)).toEqual(
      [
        /^Entry 2 \(assistant-message\): .*plum$/,
        /Nothing that was summarized/,
        /^--- Entry 1\n\[User\]\nfirst\n\n--- Entry 2\n[^]*offset=8000\.\]$/,
        /^--- Entry 2\n(x ){1004}the code is plum$/,
        /Entry 3 isn't among/,
        /Give a query/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test("the list of models goes by the runner's keys, and embedded by the caller's", async () => {
    const { providers } = world.model.config;
    const keyless = { api: 'openai-compatible', baseUrl: providers.fake.baseUrl, apiKeyEnv: 'OTHER_KEY' };
    world.configure({
      providers: { ...providers, other: { ...keyless, models: { big: { contextWindow: 5000 } } } },
      virtualModels: { any: ['other/big', 'fake/coder'] },
    });
    const list = async (env) => {
      const { models } = (await world.cluster.cli(['models', '--json'], { env })).json;
      return Object.fromEntries(models.map((model) => [model.name, model]));
    };
    const withKeys = await list({ OTHER_KEY: 'key', ANTHROPIC_API_KEY: 'key' });
    const isLocal = mode === 'embedded';
    expect(withKeys['other/big'].ready).toBe(isLocal);
    expect(Object.keys(withKeys).some((name) => name.startsWith('anthropic/'))).toBe(isLocal);

    const without = await list({});
    expect(without).toMatchObject({
      'fake/coder': { ready: true, isDefault: true, problem: null },
      'other/big': {
        ready: false,
        isDefault: false,
        contextWindow: 5000,
        problem: expect.stringContaining('OTHER_KEY'),
      },
      any: {
        ready: true,
        members: ['other/big', 'fake/coder'],
        contextWindow: without['fake/coder'].contextWindow,
      },
      demo: { ready: true },
    });
    const page = (cursor) => world.link.call(({ profiles }) => profiles.listModels({ limit: 2, cursor }));
    expect((await page((await page('')).nextCursor)).models[0].name).toBe(Object.keys(without)[2]);
  });
});
