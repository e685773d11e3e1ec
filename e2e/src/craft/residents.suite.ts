import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Residents, SessionHandle } from '@coppice/client';
import { Queue, TreeFilter } from '@coppice/protocol';
import { presentEntry } from '@coppice/thread';
import { expect, test } from 'vitest';
import { call, results } from '../support/agent-script';
import { commitFiles } from '../support/project';
import { isSummaryRequest, smallWindowConfig, tokensIn, WINDOW_TOKENS } from '../support/small-window';

const quiet = (note) => call('stay_quiet', { note });

export function testResidents(world) {
  const cli = (...args) => world.cluster.cli(['resident', ...args]);
  const told = () => world.model.lastRequest.messages.map(({ text }) => text).join('\n');
  const wake = async (name) => (await cli('wake', name, '--json')).json;
  const stateOf = async (name) =>
    (await cli('list', '--json')).json.residents.find(({ resident }) => resident.name === name);

  async function add(name, ...flags) {
    const added = await cli(
      'add',
      name,
      'Watch the build',
      '--cwd',
      world.newDirectory(),
      '--time-zone',
      'UTC',
      '--json',
      ...flags,
    );
    expect([added.exitCode, added.json.error]).toEqual([0, undefined]);
    return new SessionHandle(world.link, added.json.sessionId);
  }

  test('a quiet waking has no answer, and leaves only its note and its alarm', async () => {
    const session = await add('watcher', '--cron', '@yearly');
    world.model.replyWith('Build 1 is red');
    expect(await wake('watcher')).toMatchObject({ outcome: 'completed', answer: 'Build 1 is red' });
    expect(world.model.lastRequest.instructions).toMatch(
      /You are watcher[^]*standing brief\n\nWatch the build/,
    );

    world.model.callTools([call('bash', { command: 'echo green' })]);
    world.model.callTools([call('wake_at', { time: 'in 2h', reason: 'Look again' }), quiet('Saw build 2')]);
    expect(await wake('watcher')).toMatchObject({ outcome: 'completed', answer: '' });
    expect(world.model.requests).toHaveLength(3);
    const { resident } = await stateOf('watcher');
    expect(Math.round((Date.parse(resident.wakesAt) - Date.now()) / 3_600_000)).toBe(2);
    expect(resident.today.wakings).toBe(2);
    expect((await session.read()).lastTurn.quiet).toBe(true);

    world.model.replyWith('Build 3 is red');
    await wake('watcher');
    expect(told()).toMatch(/Build 1 is red[^]*Your note: Saw build 2/);
    expect(told()).not.toMatch(/green|Look again/);
  });

  test('it answers a person, sees a failed call, remembers a change of files, and is denied what would ask', async () => {
    const session = await add('worker', '--approval', 'ask-command');
    world.model.callTools([quiet(), call('bash', { command: 'touch made' })]);
    world.model.replyWith('Hello');
    expect((await session.wait(await session.send({ text: 'Hi', attachments: [] }))).answer).toBe('Hello');
    expect(results(world.model.lastRequest)).toEqual([
      expect.stringMatching(/give them an answer/),
      expect.stringMatching(/unattended/),
    ]);

    world.model.callTools([call('wake_at', { time: 'soon' }), quiet()]);
    world.model.callTools([call('write', { path: 'log.txt', content: 'seen' }), quiet()]);
    expect((await wake('worker')).answer).toBe('');
    expect(told()).toMatch(/That is no time/);

    // The message waits behind a waking that then leaves the context.
    const held = world.model.holdAfter('');
    const waking = await new Residents(world.link, world.profile).wake('worker');
    await held.reached;
    const sent = await session.send({ text: 'And now?', attachments: [] });
    world.model.replyWith('All well');
    held.release({ toolCalls: [quiet()] });
    expect([(await session.wait(waking)).answer, (await session.wait(sent)).answer]).toEqual([
      '',
      'All well',
    ]);
    expect(told().match(/You woke/g)).toHaveLength(1);
    expect(told()).toMatch(/log\.txt/);
    const prompts = (await session.context()).filter(({ body }) => body.kind.$case === 'userMessage');
    expect(prompts.map((entry) => presentEntry(entry))).toMatchObject([
      { type: 'prompt', text: 'Hi' },
      { type: 'notice', text: expect.stringMatching(/^Woke at .*, at the user's request\.$/) },
      { type: 'prompt', text: 'And now?' },
    ]);
    const nodes = await session.tree.nodes({ filter: TreeFilter.USER_ONLY }).all();
    expect(nodes.map(({ waking }) => waking)).toEqual([false, true, true, false]);

    // Steering joins the waking, which then has to answer.
    const steered = world.model.holdAfter('');
    const last = await new Residents(world.link, world.profile).wake('worker');
    await steered.reached;
    await session.send({ text: 'Well?', attachments: [] }, { queue: Queue.STEERING });
    world.model.replyWith('Still well');
    steered.release({ toolCalls: [quiet()] });
    expect((await session.wait(last)).answer).toBe('Still well');
  });

  test("a quiet waking runs its calls' hooks, and stays in the context if it left something behind", async () => {
    const log = join(world.newDirectory(), 'log');
    const logs = (word, matcher?) => [
      { matcher, hooks: [{ type: 'command', command: `echo ${word} >> ${log}` }] },
    ];
    world.configure({ hooks: { SessionStart: logs('start'), PostToolUse: logs('read', 'read') } });
    const session = await add('hooked', '--cwd', commitFiles(world.newDirectory(), { a: 'a' }));
    const residents = new Residents(world.link, world.profile);
    const wakeTo = async (...replies) => {
      for (const reply of replies) world.model.replyWith(Array.isArray(reply) ? { toolCalls: reply } : reply);
      expect((await session.wait(await residents.wake('hooked'))).run.quiet).toBe(true);
    };
    await wakeTo([quiet()]);
    await wakeTo([call('read', { path: 'a' }), quiet()]);
    expect(readFileSync(log, 'utf8')).toBe('start\nread\n');

    await wakeTo([call('task', { prompt: 'Mend it', worktree: true })], 'Mended', [quiet()]);
    await wakeTo([call('bash', { command: 'sleep 600', background: true })], [quiet()]);
    await wakeTo([quiet()]);
    expect(results(world.model.lastRequest).join()).toMatch(/git branch[^]*job/i);
    expect(told().match(/You woke/g)).toHaveLength(4);
    await world.link.client.sessions.deleteSession({ sessionId: session.id });
  });

  test("its day's cost stops a run, the next message and its wakings, until the limit is raised", async () => {
    const session = await add('spender', '--cron', '@yearly', '--max-cost', '0.000001');
    world.model.callTools([call('find', {})]);
    expect((await wake('spender')).error.code).toBe('cost-limit');
    await expect(session.send({ text: 'Hi', attachments: [] })).rejects.toThrow(
      /spender has spent .* for today/,
    );
    const { runs } = world.link.client;
    for (const begin of [runs.continueSession, runs.compactSession])
      await expect(begin({ sessionId: session.id, runId: randomUUID() })).rejects.toThrow(/has spent/);
    expect((await cli('pause', 'spender')).stdout).toBe('spender: Paused.\n');
    expect((await cli('resume', 'Spender')).stdout).toMatch(/reached today's limit/);

    await cli('set', 'spender', 'Watch less', '--max-cost', 'none', '--cron', 'none');
    world.model.replyWith('Awake');
    expect((await wake('spender')).answer).toBe('Awake');
    expect(await stateOf('spender')).toMatchObject({
      goal: { text: 'Watch less' },
      resident: { maxCostUsd: null, wakesAt: null, maxWakings: 100 },
    });
  });

  test('a cost limit can be set only where the prices are known', async () => {
    await add('priced');
    await add('unpriced', '--model', 'fake/unlisted');
    const limit = async (name) => (await cli('set', name, '--max-cost', '2', '--json')).json;
    expect((await limit('priced')).resident.maxCostUsd).toBe(2);
    expect((await limit('unpriced')).error.message).toMatch(/prices of fake\/unlisted are unknown/);
    expect((await stateOf('unpriced')).resident.maxCostUsd).toBe(null);
  });

  test('the requests of quiet wakings stay one size, and those that speak are compacted', async () => {
    world.configure(smallWindowConfig(world.model));
    const session = await add('steady');
    const residents = new Residents(world.link, world.profile);
    const sizes = [];
    let speaks = false;
    world.model.respondBy((request) => {
      if (isSummaryRequest(request)) return 'Nothing much';
      sizes.push(tokensIn(request));
      const usage = { inputTokens: Math.ceil(JSON.stringify(request.body).length / 4), outputTokens: 10 };
      return speaks ? { text: 'news '.repeat(3000), usage } : { toolCalls: [quiet('Nothing new')], usage };
    });
    for (let count = 0; count < 16; count++) {
      speaks = count >= 8 && count % 2 === 0;
      expect((await session.wait(await residents.wake('steady'))).run.problem).toBeUndefined();
    }
    expect(new Set(sizes.slice(2, 9)).size).toBe(1);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(WINDOW_TOKENS);
    expect((await session.read()).counts.compactions).toBeGreaterThan(0);
  });

  test.each([
    [['--cron', 'often'], /"often" in UTC is no schedule/],
    [['--hours', 'mornings'], /names no hours/],
    [['--time-zone', 'Mars'], /is no time zone/],
    [['--channel', 'phone'], /There is no channel "phone"/],
    [['--cwd', '/no/such/folder'], /no\/such\/folder/],
  ])('%j is refused, and nothing is stored', async (flags, reason) => {
    expect((await cli('add', 'wrong', 'Watch', '--time-zone', 'UTC', ...flags)).stderr).toMatch(reason);
    expect(await stateOf('wrong')).toBeUndefined();
  });
}
