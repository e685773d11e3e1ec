import { Caller, CALLER_HEADER, ProblemCode, Schedule, SessionKind } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { Metadata } from 'nice-grpc-common';
import { ENGINES, NEW_SESSION, sessionOn, useStore } from '../../test/test-store';

describe.each(ENGINES)('%s', (engine) => {
  const store = useStore(engine);

  test('workers that race for a tick take it once, and so does one that comes late', async () => {
    const work = { cron: '@yearly', timeZone: 'UTC', prompt: 'Tidy up' };
    const { schedule } = await store.schedules.addSchedule({ profile: 'default', name: 'tidy', work });
    const current = async () => (await store.schedules.listSchedules({ profile: 'default' })).schedules[0];
    expect((await store.gateway.readDueSchedule({ scheduleId: schedule.id })).schedule).toBeUndefined();

    const due = { ...schedule, nextTickAt: new Date('2020-01-01') };
    await store.sql`update schedules set next_tick_at = ${due.nextTickAt}`;
    const take = () =>
      store.gateway.takeTick({ schedule: due, preparation: { $case: 'session', session: NEW_SESSION } });
    await Promise.all(Array.from({ length: 5 }, take));
    const taken = await current();
    await sessionOn(store, taken.lastSessionId).abort();
    await take();

    const { sessions } = await store.sessions.listSessions({
      profile: 'default',
      kinds: [SessionKind.SCHEDULED],
    });
    expect(sessions).toMatchObject([
      { id: taken.lastSessionId, title: 'tidy, 2020-01-01 00:00', counts: { userMessages: 1 } },
    ]);
    expect(await current()).toEqual({ ...taken, skippedTicks: 0, nextTickAt: schedule.nextTickAt });
  });

  test("a revoked token's schedule is never due, and a tick that was under way begins nothing", async () => {
    const profile = 'team';
    const metadata = Metadata({
      [CALLER_HEADER]: Caller.encode(Caller.create({ tokenName: 'ci' })).finish(),
    });
    const work = { cron: '@yearly', timeZone: 'UTC', prompt: 'Tidy up' };
    await store.tokens.createToken({ name: 'ci' });
    const { schedule } = await store.schedules.addSchedule({ profile, name: 'tidy', work }, { metadata });
    const due = { ...schedule, nextTickAt: new Date('2020-01-01') };
    const record = Schedule.encode(due).finish();
    await store.sql`update schedules set next_tick_at = ${due.nextTickAt}, record = ${record} where id = ${due.id}`;
    const readDue = async () => (await store.gateway.readDueSchedule({ scheduleId: due.id })).schedule;
    expect(await readDue()).toBeDefined();

    expect((await store.tokens.revokeToken({ name: 'ci' })).stoppedSchedules).toEqual(['team/tidy']);
    const session = { ...NEW_SESSION, profile };
    await store.gateway.takeTick({ schedule: due, preparation: { $case: 'session', session } });
    expect(await readDue()).toBeUndefined();
    expect((await store.sessions.listSessions({ profile, kinds: [SessionKind.SCHEDULED] })).sessions).toEqual(
      [],
    );
  });

  test("a revoked token's host is refused, and not as a fault of the store's", async () => {
    const metadata = Metadata({
      [CALLER_HEADER]: Caller.encode(Caller.create({ tokenName: 'leaver', person: 'leaver' })).finish(),
    });
    const save = () => store.gateway.saveHost({ name: 'laptop', version: '1.0.0' }, { metadata });
    await store.tokens.createToken({ name: 'leaver' });
    await save();

    await store.tokens.revokeToken({ name: 'leaver' });
    await expect(save()).rejects.toMatchObject({ code: ProblemCode.UNAUTHENTICATED });
  });
});
