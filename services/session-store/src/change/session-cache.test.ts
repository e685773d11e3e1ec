import { Outcome, ProblemCode } from '@coppice/protocol';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { describeEntry, newSession, openStore, sessionOn, useStore } from '../../test/test-store';

const other = useStore('postgres');
const stores = [];
const queries = [];
let sql;

beforeAll(() => {
  sql = new Proxy(other.sql, {
    apply(target, _this, args) {
      queries.push(String(args[0]));
      return target(...args);
    },
  });
});
afterAll(() => Promise.all(stores.map((store) => store.stop())));

/** A session of a store that has never guessed wrong, and the same session through another store. */
async function sessionOnTwoStores() {
  const store = await openStore(sql, { home: other.home });
  stores.push(store);
  const here = await newSession(store);
  return { here, there: sessionOn(other, here.sessionId) };
}

test('a turn reads neither its session nor its prompt back', async () => {
  const { here } = await sessionOnTwoStores();
  queries.length = 0;
  const { run } = await here.send('one');
  const readsOf = (text) => queries.filter((query) => query.includes(text)).length;
  const claimed = await stores.at(-1).worker.claimRun({
    sessionId: here.sessionId,
    runId: run.id,
    executionId: 'first',
    leaseTtlMs: 600_000,
  });
  expect(claimed.view.entries.map(describeEntry)).toEqual(['user: one']);
  expect([readsOf('overdue_ms'), readsOf('from path_spans(')]).toEqual([0, 0]);

  await here.read();
  expect(readsOf('overdue_ms')).toBe(1);
});

test('a step takes in the steering that another store accepted', async () => {
  const { here, there } = await sessionOnTwoStores();
  await here.send('one');
  const execution = await here.claim();
  await there.steer('two');
  await execution.answer('first');
  expect(await here.thread()).toEqual(['user: one', 'model: first', 'user: two']);
});

test('a step is fenced off once another store has given its run away', async () => {
  const { here, there } = await sessionOnTwoStores();
  await here.send('one');
  const execution = await here.claim();
  await there.expireLease();
  await there.claim();
  await expect(execution.answer('late')).rejects.toMatchObject({ code: ProblemCode.LEASE_LOST });
});

test('an input has the outcome that another store gave it', async () => {
  const { here, there } = await sessionOnTwoStores();
  await here.send('one');
  await (await there.claim()).answer('done');
  expect(await here.status('one')).toMatchObject({ outcome: Outcome.COMPLETED, answer: 'done' });
});

test('a session that another store has deleted takes no input', async () => {
  const { here } = await sessionOnTwoStores();
  await other.sessions.deleteSession({ sessionId: here.sessionId });
  await expect(here.send('one')).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
});
