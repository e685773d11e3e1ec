import { silentLogger as log } from '@coppice/runtime';
import { startTestNats } from '@coppice/testing/servers';
import { expect, test } from '@jest/globals';
import { connectNats, createLocalBus, owedRuns } from './index';

// A run's id is its caller's choice, so two sessions may have the same.
const OWED = [
  { sessionId: 'a', runId: 'one' },
  { sessionId: 'a', runId: 'two.*' },
  { sessionId: 'b', runId: 'one' },
];
const LAST = { sessionId: 'c', runId: 'last' };

/** What a sweep sends in 20 rounds without a runner, and then one new run. */
function announceOften(bus) {
  for (let round = 0; round < 20; round++) for (const owed of OWED) bus.enqueue(owedRuns, owed);
  bus.enqueue(owedRuns, LAST);
}

function takeAll(bus) {
  const taken = [];
  return new Promise((resolve) => {
    void bus.consume(owedRuns, async (owed) => {
      taken.push(owed);
      if (owed.runId === LAST.runId) resolve(taken);
    });
  });
}

test('in process, a run that is announced again and again waits only once', async () => {
  const bus = createLocalBus(log);
  announceOften(bus);
  await new Promise(setImmediate);
  expect(await takeAll(bus)).toEqual([...OWED, LAST]);
  await bus.close();
});

test('on NATS, a run that is announced again and again waits only once', async () => {
  const nats = await startTestNats();
  const connect = () => connectNats({ url: nats.url, token: nats.secret, log });
  const [store, runner] = await Promise.all([connect(), connect()]);
  try {
    announceOften(store);
    await store.close();
    expect(await takeAll(runner)).toEqual([...OWED, LAST]);
  } finally {
    await runner.close();
    await nats.stop();
  }
});
