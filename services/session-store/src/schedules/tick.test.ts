import { SessionKind } from '@coppice/protocol';
import { describe, expect, test } from '@jest/globals';
import { ENGINES, NEW_SESSION, sessionOn, useStore } from '../../test/test-store';

describe.each(ENGINES)('%s', (engine) => {
  const store = useStore(engine);

  test('workers that race for a tick take it once, and so does one that comes late', async () => {
    const work = { cron: '@yearly', timeZone: 'UTC', prompt: 'Tidy up' };
    const { schedule } = await store.schedules.addSchedule({ profile: 'default', name: 'tidy', work });
    const current = async () => (await store.schedules.listSchedules({ profile: 'default' })).schedules[0];
    expect((await store.internal.readDueSchedule({ scheduleId: schedule.id })).schedule).toBeUndefined();

    const due = { ...schedule, nextTickAt: new Date('2020-01-01') };
    await store.sql`update schedules set next_tick_at = ${due.nextTickAt}`;
    const take = () =>
      store.internal.takeTick({ schedule: due, preparation: { $case: 'session', session: NEW_SESSION } });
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
});
