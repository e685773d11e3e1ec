import { QueueMode } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { startBeacon } from '../support/beacon';
import { ANY_MODE, useWorld } from '../support/world';

const world = useWorld(ANY_MODE);

test('steering cancels no tool and reaches the model after it; a follow-up gets its own run', async () => {
  const session = await world.converse();
  const slow = await startBeacon();
  world.model.callTools([slow.call]);
  world.model.respondBy(({ prompt }) => `Answer to ${prompt}`);
  const task = await session.send('task');
  await session.streamed('working');
  const followUp = await session.send('later');
  const steering = await session.steer('now');
  slow.release();

  expect(await followUp.result()).toEqual({ outcome: 'completed', answer: 'Answer to later' });
  expect(await task.result()).toEqual(await steering.result());
  expect(await session.transcript()).toEqual([
    'user: task',
    'calls: bash',
    'bash: ok',
    'user: now',
    'model: Answer to now',
    'user: later',
    'model: Answer to later',
  ]);
});

test("a queue in `all` mode, the profile's default here, is delivered together", async () => {
  world.configure({ followUpMode: 'all' });
  const session = await world.converse();
  expect(session.session.queueModes).toEqual({
    steering: QueueMode.ONE_AT_A_TIME,
    followUp: QueueMode.ALL,
  });
  const busy = world.model.holdAfter();
  world.model.replyWith('Both');
  await session.send('task');
  const waiting = [await session.send('one'), await session.send('two')];
  busy.release('Done');
  expect(await Promise.all(waiting.map((sent) => sent.result()))).toEqual(
    waiting.map(() => ({ outcome: 'completed', answer: 'Both' })),
  );
});

test('an empty input does nothing', async () => {
  const session = await world.converse();
  expect((await session.send(' \n')).runId).toBe('');
  expect(await session.transcript()).toEqual([]);
});

test('an input sent at the very end of a turn, or of a stop, is never dropped or stranded', async () => {
  const session = await world.converse();
  // After a stop, the prompts that had no reply come first in the same message.
  world.model.respondBy(({ prompt }) => `Answer to ${prompt.split('\n').at(-1)}`);
  for (let round = 0; round < 8; round++) {
    const reply = world.model.holdAfter();
    const first = await session.send(`first ${round}`);
    await reply.reached;
    if (round % 2 === 0) reply.release('Done');
    const stopping = round % 2 === 1 && session.abort(first);
    if (stopping)
      await session.until(() =>
        session.events.some(({ change }) => change.run?.id === first.runId && change.run.stopRequested),
      );
    const second = await (round % 4 < 2 ? session.steer(`second ${round}`) : session.send(`second ${round}`));
    expect(await second.result()).toEqual({ outcome: 'completed', answer: `Answer to second ${round}` });
    await stopping;
  }
});
