import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ApprovalMode, ApprovalScope } from '@coppice/protocol';
import { afterEach, expect, test } from 'vitest';
import { ANY_MODE, useWorld } from './support/world';

const call = (name, args) => ({ name, arguments: args });

const world = useWorld(ANY_MODE);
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
    .map(({ prompt, instructions }) => `${prompt.split('\n').at(-1)}: ${instructions.slice(0, 5)}`);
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
