import { rmSync } from 'node:fs';
import { GatewayLink } from '@coppice/client';
import { ProblemCode, SessionKind } from '@coppice/protocol';
import { describe, expect, test } from '@jest/globals';
import { eventually } from './support/eventually';
import { MODES, useWorld } from './support/world';

const EVERY_SECOND = '* * * * * *';

describe.each(MODES)('%s', (mode) => {
  const world = useWorld(mode, () => ({ scale: { 'session-store': 2 } }));
  const cli = (...args) => world.cluster.cli(['schedule', ...args]);
  const add = (name, work) => world.link.call(({ schedules }) => schedules.addSchedule({ name, work }));
  const remove = (name) => world.link.call(({ schedules }) => schedules.removeSchedule({ name }));
  const current = async () =>
    (await world.link.call(({ schedules }) => schedules.listSchedules({}))).schedules[0];
  const sessionsIn = async (cwd, kinds = [SessionKind.SCHEDULED]) =>
    (await world.link.call(({ sessions }) => sessions.listSessions({ cwd, kinds }))).sessions;

  test('a tick begins a background session, never beside the last, and goes on after a crash', async () => {
    const cwd = world.newDirectory();
    const held = world.model.holdAfter('Looking');
    world.model.respondBy(() => ({ text: 'Again' }));
    const flags = ['--cron', EVERY_SECOND, '--time-zone', 'Asia/Tokyo', '--cwd', cwd, '--tools', 'read'];
    expect((await cli('add', 'audit', ...flags, 'look around')).stdout).toMatch(
      /runs next at .* Asia\/Tokyo/,
    );
    await held.reached;
    expect(world.model.lastRequest).toMatchObject({ prompt: 'look around', toolNames: ['read'] });

    await eventually(async () => (await current()).skippedTicks >= 2);
    expect(await sessionsIn(cwd)).toMatchObject([{ title: expect.stringMatching(/^audit, 20\d\d-/) }]);
    expect(await sessionsIn(cwd, [SessionKind.CHAT])).toEqual([]);
    expect((await cli('list')).stdout).toMatch(/audit skipped \d+ ticks/);
    held.release('.');
    await eventually(async () => (await sessionsIn(cwd)).length >= 2);

    await world.crashAndRecover('gateway');
    const before = (await sessionsIn(cwd)).length;
    await eventually(async () => (await sessionsIn(cwd)).length > before);
    expect((await cli('remove', 'audit', '--json')).json).toMatchObject({ name: 'audit', cwd });
    expect(await current()).toBeUndefined();
    await eventually(async () => (await sessionsIn(cwd)).every(({ activeRun }) => !activeRun));
  });

  if (mode === 'stack') return;

  test('an unattended tick is never suspended', async () => {
    const cwd = world.newDirectory();
    world.model.callTools([{ name: 'bash', arguments: { command: 'touch a' } }]);
    const held = world.model.holdAfter();
    const flags = ['--cron', EVERY_SECOND, '--cwd', cwd, '--approval', 'ask', '--unattended', '--json'];
    expect((await cli('add', 'night', ...flags, 'tidy up')).json.unattended).toBe(true);
    expect((await held.reached).messages.at(-1).text).toContain('the run is unattended');
    await remove('night');
    held.release('Left it');
    await eventually(async () => (await sessionsIn(cwd)).every(({ activeRun }) => !activeRun));
  });

  test("a tick that can't start says why, and a bad schedule is refused at once", async () => {
    const work = { cron: EVERY_SECOND, prompt: 'look', session: { cwd: world.newDirectory() } };
    const refusals = [
      [{ cron: '0 9 * *' }, /needs five fields/],
      [{ cron: '0 0 31 2 *' }, /is no schedule/],
      [{ cron: 'H * * * *' }, /random time/],
      [{ cron: '@reboot' }, /the names are @hourly/],
      [
        { maxCostUsd: 1, session: { ...work.session, settings: { model: 'fake/new' } } },
        /prices of fake\/new/,
      ],
      [{ timeZone: 'Mars/Olympus' }, /is no time zone/],
      [{ prompt: ' ' }, /prompt/],
      [{ session: { cwd: '/no/such/place' } }, /no\/such\/place/],
    ];
    for (const [change, reason] of refusals)
      await expect(add('bad', { ...work, ...change })).rejects.toThrow(reason);
    expect((await cli('add', 'bad', 'look')).stderr).toContain('--cron');

    world.model.respondBy(() => ({ text: 'Seen' }));
    const { schedule } = await add('gone', work);
    expect((await add('gone', work)).schedule.id).toBe(schedule.id);
    await expect(add('gone', { ...work, prompt: 'other' })).rejects.toMatchObject({
      code: ProblemCode.CONFLICT,
    });
    rmSync(work.session.cwd, { recursive: true });
    expect((await eventually(async () => (await current()).problem)).message).toContain(work.session.cwd);
    await remove('gone');
    await expect(remove('gone')).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
  });

  test("a schedule stops with its token, whoever has the token's name later, until it is added again", async () => {
    const createToken = () => world.link.call(({ tokens }) => tokens.createToken({ name: 'ci' }));
    const work = { cron: '@Yearly', prompt: 'look', session: { cwd: world.newDirectory() } };
    const link = new GatewayLink({ ...world.cluster.endpoint, token: (await createToken()).secret });
    await link.call(({ schedules }) => schedules.addSchedule({ name: 'theirs', work }));
    link.close();
    expect((await current()).revoked).toBe(false);

    expect((await world.cluster.cli(['token', 'revoke', 'ci'])).stdout).toContain('schedule default/theirs');
    await createToken();
    expect((await cli('list')).stdout).toMatch(/never[^]*theirs has stopped/);
    expect((await add('theirs', work)).schedule.revoked).toBe(false);
    await remove('theirs');
  });
});
