import { ProblemCode, RunState } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { ANY_MODE, useWorld } from '../support/world';

const world = useWorld(ANY_MODE);
const conflict = { code: ProblemCode.CONFLICT };

const retryWaits = (session) => session.events.flatMap(({ change }) => change.run?.retry ?? []);

test('waits double, are visible, and honour Retry-After', async () => {
  const session = await world.converse();
  world.model.failWith({ status: 503 });
  world.model.dropAfter('A false start');
  world.model.failWith({ status: 429, retryAfterSeconds: 1 });
  world.model.replyWith('At last');
  expect(await session.turn('try')).toEqual({ outcome: 'completed', answer: 'At last' });
  expect(await session.transcript()).toEqual(['user: try', 'model: At last']);
  expect(retryWaits(session).map(({ attempt, delayMs }) => [attempt, delayMs])).toEqual([
    [1, 10],
    [2, 20],
    [3, 1000],
  ]);
});

test('there are three after the first, in one layer, and none for a lasting error', async () => {
  const session = await world.converse();
  world.model.respondBy(({ prompt }) => ({
    failure: prompt === 'passing' ? { status: 500 } : { status: 400, message: 'Bad shape' },
  }));
  expect(await session.turn('passing')).toMatchObject({
    outcome: 'failed',
    problem: expect.stringContaining('4 tries'),
  });
  expect(await session.turn('lasting')).toMatchObject({
    outcome: 'failed',
    problem: expect.stringContaining('Bad shape'),
  });
  expect(world.model.requests.map(({ prompt }) => prompt)).toEqual([
    'passing',
    'passing',
    'passing',
    'passing',
    'passing\n\nlasting',
  ]);
});

test('a stalled stream times out even with retries off', async () => {
  // The request has to reach the model within this time, also on a busy machine.
  world.configure({ retry: { maxRetries: 0, stallTimeoutMs: 3000 } });
  const session = await world.converse();
  const reply = world.model.holdAfter('And then');
  expect((await session.turn('talk')).outcome).toBe('failed');
  await reply.closed;
  await session.caughtUp();
  expect(session.events.at(-1).change.run.problem.code).toBe(ProblemCode.MODEL_STALLED);
});

test('cancelling the wait ends the run with its error, and keeps an input sent meanwhile', async () => {
  world.configure({ retry: { baseDelayMs: 600_000, maxDelayMs: 600_000 } });
  const session = await world.converse();
  world.model.failWith({ status: 529, message: 'Overloaded' });
  const task = await session.send('try');
  await session.retryWait();
  const meanwhile = await session.send('meanwhile');
  const cancel = () =>
    session.call(({ runs }) => runs.cancelRetry({ sessionId: session.id, runId: task.runId }));
  await cancel();

  expect(await task.result()).toMatchObject({
    outcome: 'failed',
    problem: expect.stringContaining('Overloaded'),
  });
  await expect(cancel()).rejects.toMatchObject(conflict);
  world.model.replyWith('Now');
  await session.call(({ runs }) => runs.continueSession({ sessionId: session.id }));
  expect(await meanwhile.result()).toEqual({ outcome: 'completed', answer: 'Now' });
});

test('a stop ends the wait at once', async () => {
  world.configure({ retry: { baseDelayMs: 600_000, maxDelayMs: 600_000 } });
  const session = await world.converse();
  world.model.failWith({ status: 500 });
  const task = await session.send('try');
  await session.retryWait();
  expect((await session.abort(task)).run.state).toBe(RunState.INTERRUPTED);
});

test('refused reasoning gets one more try without it', async () => {
  const session = await world.converse();
  world.model.callTools([{ name: 'find', arguments: {} }], { reasoning: 'Let me look' });
  world.model.failWith({
    status: 400,
    message: 'messages.1.content.0: Invalid `signature` in `thinking` block',
  });
  world.model.replyWith('Nothing here');
  expect((await session.turn('look')).outcome).toBe('completed');
  expect(world.model.requests.slice(1).map(({ messages }) => messages[1].reasoning)).toEqual([
    'Let me look',
    undefined,
  ]);
});
