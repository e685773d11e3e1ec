import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ApprovalMode, ProblemCode, QueueMode } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { ANY_MODE, useWorld } from '../support/world';

const world = useWorld(ANY_MODE);
const conflict = { code: ProblemCode.CONFLICT };
const bash = (command) => ({ name: 'bash', arguments: { command } });

const configure = (session, settings) =>
  session.call(({ sessions }) => sessions.configureSession({ sessionId: session.id, settings }));
const onlyTools = (...names) => ({ toolChoice: { $case: 'tools', tools: { names } } });

test("is the session's own: the profile only seeds it, and another model gets no foreign reasoning", async () => {
  const session = await world.converse();
  world.model.respondBy(() => ({ reasoning: 'Thinking', text: 'OK' }));
  world.configure({ model: 'fake/thinker:low' });
  await session.turn('one');
  await configure(session, { model: 'fake/thinker:high', ...onlyTools('read', 'grep') });
  await session.turn('two');
  await (await world.converse()).turn('new');

  expect(world.model.requests.map(({ model, effort }) => [model, effort])).toEqual([
    ['coder', undefined],
    ['thinker', 'high'],
    ['thinker', 'low'],
  ]);
  expect(world.model.requests[1].toolNames.sort()).toEqual(['grep', 'read']);
  expect(JSON.stringify(world.model.requests[1].body)).not.toContain('Thinking');
});

test('a tool that is not selected does not run', async () => {
  const session = await world.converse({ settings: onlyTools() });
  world.model.callTools([bash('touch sneaked')]);
  world.model.replyWith('Oh');
  await session.turn('try');
  expect(await session.transcript()).toContain('bash: error');
  expect(existsSync(join(session.session.cwd, 'sneaked'))).toBe(false);
});

test('a virtual model tries its real ones in order, and once it is gone the last reply decides', async () => {
  world.configure({ virtualModels: { best: ['fake/thinker', 'fake/coder'] } });
  const session = await world.converse({ settings: { model: 'best' } });
  world.model.respondBy(({ model }) => (model === 'thinker' ? { failure: { status: 503 } } : 'OK'));
  await session.turn('one');
  world.configure({ model: 'fake/thinker' });
  await session.turn('two');
  await session.caughtUp();

  expect(world.model.requests.map(({ model }) => model)).toEqual(['thinker', 'coder', 'coder']);
  expect(session.session.selection.model).toBe('fake/coder');
});

test('a change of tools and a reload need an idle session, and a reload keeps history, tools and inputs', async () => {
  const session = await world.converse({ settings: onlyTools('read') });
  const reload = () => session.call(({ sessions }) => sessions.reloadSession({ sessionId: session.id }));
  const reply = world.model.holdAfter();
  const task = await session.send('task');
  await reply.reached;
  await session.send('waiting', { submissionId: randomUUID() });
  await expect(configure(session, onlyTools('bash'))).rejects.toMatchObject(conflict);
  await expect(reload()).rejects.toMatchObject(conflict);

  const { session: before } = await session.abort(task);
  world.configure({ approval: 'ask', steeringMode: 'all' });
  expect((await reload()).session).toMatchObject({
    approvalMode: ApprovalMode.ASK,
    queueModes: { steering: QueueMode.ALL },
    selection: { tools: { names: ['read'] } },
    leafId: before.leafId,
    pendingInputs: 1,
    activeRun: undefined,
  });
});
