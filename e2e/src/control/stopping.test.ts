import { RunState } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { startBeacon } from '../support/beacon';
import { ANY_MODE, useWorld } from '../support/world';

const world = useWorld(ANY_MODE);
const texts = (request) => request.messages.map(({ text }) => text);

test('a stop holds waiting inputs until a continue, which releases them oldest first', async () => {
  const session = await world.converse();
  const reply = world.model.holdAfter();
  const task = await session.send('task');
  await reply.reached;
  const waiting = [await session.send('older'), await session.steer('newer')];
  expect((await session.abort(task)).session).toMatchObject({
    activeRun: undefined,
    pendingInputs: 2,
    queuesHeld: true,
  });
  expect((await waiting[0].result()).outcome).toBe('interrupted');

  world.model.respondBy(() => 'OK');
  await session.call(({ runs }) => runs.continueSession({ sessionId: session.id }));
  expect((await waiting[1].result()).outcome).toBe('completed');
  expect(world.model.requests.map(({ prompt }) => prompt)).toEqual([
    'task',
    'task\n\n[The user stopped your work at this point.]\n\nolder',
    'newer',
  ]);
});

test('returning the inputs and stopping is one operation', async () => {
  const session = await world.converse();
  const reply = world.model.holdAfter();
  const task = await session.send('task');
  await reply.reached;
  const followUp = await session.send('later');
  await session.steer('now');

  const { run, returnedInputs } = await session.abort(task, true);
  expect([run.state, ...returnedInputs.map(({ message }) => message.text)]).toEqual([
    RunState.INTERRUPTED,
    'now',
    'later',
  ]);
  expect((await followUp.result()).outcome).toBe('cleared');
});

test('a stop that arrives after the next run has begun leaves that run alone', async () => {
  const session = await world.converse();
  world.model.replyWith('First');
  const next = world.model.holdAfter('Second');
  const first = await session.send('one');
  const second = await session.send('two');
  await next.reached;
  expect((await session.abort(first)).run.state).toBe(RunState.COMPLETED);
  next.release();
  expect(await second.result()).toEqual({ outcome: 'completed', answer: 'Second' });
});

test('session jobs lists them and stops one, and session show has the rest', async () => {
  const session = await world.converse();
  const commands = ['sleep 300', 'sleep 301'];
  world.model.callTools(
    commands.map((command) => ({ name: 'bash', arguments: { command, background: true } })),
  );
  world.model.replyWith('Both run');
  await session.turn('start them');
  const cli = (verb, ...args) => world.cluster.cli(['session', verb, session.id, ...args]);
  const [listed, misused] = await Promise.all([cli('jobs'), cli('jobs', 'stop')]);
  const [, id] = /(job-\w+) +just now +sleep 300/.exec(listed.stdout);
  expect(misused.exitCode).toBe(2);
  const { json } = await cli('jobs', 'stop', id, '--json');
  expect(json).toMatchObject({ stopped: [{ id }], jobs: [{ command: 'sleep 301', urls: [] }] });
  expect((await cli('show', '--json')).json.jobs).toEqual(json.jobs);
});

test('a command that never ends is timed out with its children, and a stop ends background ones', async () => {
  const session = await world.converse();
  const [endless, background] = await Promise.all([
    startBeacon({ timeoutSeconds: 1 }),
    startBeacon({ background: true }),
  ]);
  world.model.callTools([background.call, endless.call]);
  const reply = world.model.holdAfter();
  const task = await session.send('run them');
  expect(texts(await reply.reached).at(-1)).toMatch(/time/i);
  await endless.gone;
  await background.started;
  await session.abort(task);
  await background.gone;
});
