import { ProblemCode } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { newSession, openStore, sessionOn, useStore } from '../../test/test-store';

const store = useStore('postgres');
const newSessions = (count) => Promise.all(Array.from({ length: count }, () => newSession(store)));

test('changes that come together are one transaction, and their spend adds up', async () => {
  const sessions = await newSessions(70);
  await Promise.all(sessions.map((session) => session.send('one')));
  const executions = await Promise.all(sessions.map((session) => session.claim()));
  const spent = [1, 2].map((inputTokens) => ({ model: 'grouped', usage: { inputTokens } }));
  await Promise.all(executions.map((execution) => execution.answer('done', { spent })));

  const ids = sessions.map(({ sessionId }) => sessionId);
  const [{ transactions }] = await store.sql`
    select count(distinct xmin::text) as transactions from entries where owner_id = any(${ids}::uuid[]) and id = 1`;
  expect(transactions).toBe(2);
  const [{ tokens }] =
    await store.sql`select sum(input_tokens)::integer as tokens from spend where model = 'grouped'`;
  expect(tokens).toBe(70 * 3);
  for (const session of sessions) expect(await session.thread()).toEqual(['user: one', 'model: done']);
});

test("a call that only wrote to the provider's cache counts in the day's spend", async () => {
  const session = await newSession(store);
  await session.send('one');
  const spent = [{ model: 'cached', usage: { cacheWriteTokens: 9000, costUsd: 0.5 } }];
  await (await session.claim()).answer('done', { spent });
  expect(await store.sql`select cost_usd::float as cost from spend where model = 'cached'`).toEqual([
    { cost: 0.5 },
  ]);
});

test('a stale change, a retry and a refusal fail no other change of their group', async () => {
  const [stale, retried, reused, sound] = await newSessions(4);
  await Promise.all([retried.send('again'), reused.send('first', { submissionId: 'taken' })]);
  const other = await openStore(store.sql, { home: store.home });
  await sessionOn(other, stale.sessionId).send('elsewhere');
  await other.stop();

  const outcomes = await Promise.allSettled([
    stale.send('here'),
    retried.send('again'),
    reused.send('second', { submissionId: 'taken' }),
    sound.send('fine'),
  ]);

  expect(outcomes.map((outcome) => outcome.status === 'rejected' && outcome.reason.code)).toEqual([
    false,
    false,
    ProblemCode.CONFLICT,
    false,
  ]);
  const stateOf = async (session) => [...(await session.thread()), ...(await session.waiting())];
  expect(await Promise.all([stale, retried, reused, sound].map(stateOf))).toEqual([
    ['user: elsewhere', 'here'],
    ['user: again'],
    ['user: first'],
    ['user: fine'],
  ]);
});

test('a session whose row is locked holds up no later change', async () => {
  const [locked, free] = await newSessions(2);
  let waiting;
  await store.sql.begin(async (transaction) => {
    await transaction`select from sessions where id = ${locked.sessionId} for update`;
    waiting = locked.send('later');
    while (
      (
        await transaction`select from pg_locks where transactionid = pg_current_xact_id()::xid and not granted`
      ).length === 0
    );
    await free.send('now');
  });
  await waiting;
  expect([await locked.thread(), await free.thread()]).toEqual([['user: later'], ['user: now']]);
});
