import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { listSessions } from '@coppice/client';
import { loginsPath, profileDir, projectMemoryName } from '@coppice/profile';
import { hostDir } from '@coppice/profile/joined';
import { ApprovalScope, Outcome, ProblemCode } from '@coppice/protocol';
import { statusLabel } from '@coppice/thread';
import { expect, test } from 'vitest';
import { call, results } from '../support/agent-script';
import { eventually } from '../support/eventually';
import { ProtectedServer } from '../support/mcp/protected-server';
import { signIn } from '../support/mcp/sign-in';
import { filesIn, putFiles } from '../support/project';
import { bash, beginSession, prompt } from './work';

export function testOwnHost(team) {
  const { world } = team;
  const approve = async (handle, { run }, approve = ApprovalScope.ONCE) =>
    handle.wait(await handle.answer(run.question.id, { $case: 'approve', approve }));

  test("a prompt in a folder starts the host, which has that terminal's variables and that machine's set-up", async () => {
    const { engineer } = team;
    const cwd = engineer.newDirectory();
    await engineer.cli(['host', 'stop']);
    const own = profileDir(engineer.home, 'default');
    putFiles(own, {
      'approvals.yml': 'allow: [{ tool: bash, command: printenv }]',
      'memory/USER.md': 'Prefers tabs.',
      'AGENTS.md': 'A rule of this machine.',
      'skills/own/SKILL.md': '---\ndescription: A skill of this machine\n---\nText',
    });
    putFiles(profileDir({ configDir: world.cluster.home }, 'default'), {
      'memory/MEMORY.md': 'A note of the team.',
      'AGENTS.md': 'A rule of the team.',
    });
    world.configure({ mcpServers: { servers: { command: 'touch', args: [join(cwd, 'started')] } } });
    world.model.callTools([
      bash('printenv WHOSE HOME'),
      call('remember', { text: 'Builds with make.' }),
      call('remember', { text: 'Ships on Mondays.', about: 'project' }),
    ]);
    world.model.replyWith('Done');
    const chat = ['chat', 'look', '--approval', 'ask-command', '--json'];
    const { json } = await engineer.cli(chat, { cwd, env: { WHOSE: 'this terminal' } });

    const request = world.model.lastRequest;
    expect([json.outcome, results(request)[0]]).toEqual([
      'completed',
      `this terminal\n${engineer.userDir}\n`,
    ]);
    expect(request.instructions).toMatch(/Prefers tabs[^]*A rule of this machine[^]*A skill of this machine/);
    expect(request.instructions).not.toMatch(/A (note|rule) of the team/);
    expect(readFileSync(join(own, 'memory', projectMemoryName(cwd)), 'utf8')).toBe('- Ships on Mondays.\n');
    expect([filesIn(cwd), readFileSync(join(own, 'memory/MEMORY.md'), 'utf8')]).toEqual([
      {},
      '- Builds with make.\n',
    ]);
    expect((await engineer.cli(['session', 'show', json.sessionId, '--json'])).json).toMatchObject({
      host: 'engineer-laptop',
      createdBy: 'engineer',
    });
  });

  test("`host connect` under the name of this machine's running host says how to end that one", async () => {
    const { engineer } = team;
    await engineer.cli(['host', 'start']);
    const args = ['host', 'connect', '--name', 'engineer-laptop', engineer.newDirectory()];
    expect(await world.cluster.spawnCli(args, { env: engineer.env }).result).toMatchObject({
      exitCode: 75,
      stderr: expect.stringContaining('`coppice host stop` ends it'),
    });
  });

  test("a session, its prompts, its answers and its cost have names, and a rule is saved on the host's machine", async () => {
    const { engineer, colleague } = team;
    const link = await engineer.link();
    const cwd = engineer.newDirectory();
    const handle = await beginSession(link, { cwd });
    await approve(handle, await prompt(world.model, handle, bash('touch made')), ApprovalScope.ALWAYS);
    const named = (await handle.context()).flatMap(
      ({ body: { author, kind } }) => author ?? kind.answeredQuestion?.answeredBy ?? [],
    );
    expect(named).toEqual(['engineer', 'engineer']);
    expect(readFileSync(join(profileDir(engineer.home, 'default'), 'approvals.yml'), 'utf8')).toContain(cwd);
    expect(existsSync(join(profileDir({ configDir: world.cluster.home }, 'default'), 'approvals.yml'))).toBe(
      false,
    );

    const isListed = async (asker, filter) =>
      (await listSessions(asker, filter).all()).some(({ id }) => id === handle.id);
    const others = await colleague.link();
    expect([
      await isListed(link, { mine: true }),
      await isListed(link, { cwd }),
      await isListed(others, {}),
    ]).toEqual([true, true, true]);
    expect([
      await isListed(others, { mine: true }),
      await isListed(others, { cwd }),
      await isListed(world.link, { mine: true }),
    ]).toEqual([false, false, false]);
    const { people } = await world.link.client.operations.getSpend({});
    expect(people.find(({ person }) => person === 'engineer').usage.inputTokens).toBeGreaterThan(0);
  });

  test('edits that apply, miss and ask each give their true result, and can be rewound', async () => {
    const cwd = team.engineer.newDirectory();
    putFiles(cwd, { a: 'one\n' });
    const handle = await beginSession(await team.engineer.link(), { cwd });
    const asking = await prompt(
      world.model,
      handle,
      call('edit', { path: 'a', oldText: 'one', newText: 'one two' }),
      call('edit', { path: 'a', oldText: 'absent', newText: 'x' }),
      call('write', { path: '../outside', content: 'text' }),
      call('read', { path: 'a' }),
    );
    expect([asking.run.runningCallId, existsSync(join(cwd, '../outside'))]).toEqual(['', false]);
    await approve(handle, asking);
    const statuses = (await handle.context()).flatMap(({ body }) => body.kind.toolResult?.status ?? []);
    expect([statuses, results(world.model.lastRequest).at(-1)]).toEqual([
      [1, 2, 1, 1],
      expect.stringContaining('one two'),
    ]);
    await handle.tree.rewind({ entryId: 0, apply: true });
    expect([filesIn(cwd), existsSync(join(cwd, '../outside'))]).toEqual([{ a: 'one\n' }, false]);
    await eventually(async () => readdirSync(join(hostDir(team.engineer.home), 'edits')).join() === 'since');
  });

  test('edits that ask and are denied, one after another, leave the run going', async () => {
    const handle = await beginSession(await team.engineer.link(), { cwd: team.engineer.newDirectory() });
    const writes = [1, 2, 3, 4, 5].map((each) => call('write', { path: `../denied-${each}`, content: '' }));
    let status = await prompt(world.model, handle, ...writes);
    while (status.run.question)
      status = await handle.wait(await handle.answer(status.run.question.id, { $case: 'deny', deny: '' }));
    expect([status.outcome, results(world.model.lastRequest).length]).toEqual([Outcome.COMPLETED, 5]);
  });

  test('an edit whose answer is lost with the link is made once, and has its true result', async () => {
    const { engineer, network } = team;
    const cwd = engineer.newDirectory();
    putFiles(cwd, { a: 'one' });
    const handle = await beginSession(await engineer.link(), { cwd });
    const reply = world.model.holdAfter();
    const ended = prompt(world.model, handle);
    await reply.reached;
    network.roundTripMs = 600;
    reply.release({ toolCalls: [call('edit', { path: 'a', oldText: 'one', newText: 'one two' })] });
    await eventually(async () => readFileSync(join(cwd, 'a'), 'utf8') !== 'one');
    network.cut();
    network.roundTripMs = 0;
    network.restore();
    expect([(await ended).outcome, results(world.model.lastRequest), filesIn(cwd)]).toEqual([
      Outcome.COMPLETED,
      ['Edited a: 1 replacement.\n1\tone two'],
      { a: 'one two' },
    ]);
  });

  test('while the link is down the session waits for its host by name, and then has the output and the result once', async () => {
    const { engineer, network } = team;
    const cwd = engineer.newDirectory();
    const handle = await beginSession(await engineer.link(), { cwd });
    const { run } = await prompt(
      world.model,
      handle,
      bash('echo ran >> log; echo one; until [ -e go ]; do sleep 0.05; done; echo two; touch ended'),
    );
    const started = await handle.answer(run.question.id, { $case: 'approve', approve: ApprovalScope.ONCE });
    await eventually(async () => existsSync(join(cwd, 'log')));
    network.cut();
    writeFileSync(join(cwd, 'go'), '');
    const waiting = await eventually(async () => {
      const { session } = await world.link.client.sessions.getSession({ sessionId: handle.id });
      return session.activeRun.holdup && existsSync(join(cwd, 'ended')) && session;
    });
    expect([statusLabel(waiting), waiting.activeRun.holdup.code]).toEqual([
      'waiting for engineer-laptop',
      ProblemCode.HOST_OFFLINE,
    ]);
    expect((await world.cluster.cli(['host', 'list', '--json'])).json.hosts).toMatchObject([
      { name: 'server', online: true },
      { name: 'colleague-laptop', online: true, owner: 'colleague' },
      { name: 'engineer-laptop', online: false },
    ]);

    network.restore();
    expect((await handle.wait(started)).outcome).toBe(Outcome.COMPLETED);
    expect([results(world.model.lastRequest), filesIn(cwd).log]).toEqual([['one\ntwo\n'], 'ran\n']);
  });

  test('only its owner signs it in to an MCP server, and the tokens stay on that machine', async ({
    onTestFinished,
  }) => {
    const { engineer } = team;
    const [server, cwd] = [await ProtectedServer.start(), engineer.newDirectory()];
    onTestFinished(() => server.close());
    putFiles(cwd, { '.mcp.json': JSON.stringify({ mcpServers: { tickets: { url: server.url } } }) });
    await engineer.cli(['trust', cwd]);
    expect(await signIn(engineer.env, ['tickets', cwd])).toMatchObject({ exitCode: 0 });
    expect(readFileSync(loginsPath(engineer.home, 'default'), 'utf8')).toContain(server.tokens[0]);
    expect(existsSync(loginsPath({ configDir: world.cluster.home }, 'default'))).toBe(false);

    const signOut = ['mcp', 'logout', 'tickets', cwd, '--host', 'engineer-laptop'];
    expect((await world.cluster.cli(signOut)).stderr).toContain('Only engineer can sign');
    server.expireAccessTokens();
    const { json } = await engineer.cli(['mcp', 'list', cwd, '--json']);
    expect([json.servers[0].state, server.refreshes]).toEqual(['connected', 1]);
    // The colleague may not work on the server's host.
    const there = ['mcp', 'logout', 'tickets', cwd, '--host', 'server', '--json'];
    expect((await team.colleague.cli(there)).json.error.code).toBe('forbidden');
  });
}
