import { EventEmitter, once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import { createLocalBus } from '@coppice/bus';
import { createLocalJobs, gcJob } from '@coppice/jobs';
import { configPath, createProfile, findHome, keysPath } from '@coppice/profile';
import { CoppiceError, ProblemCode, GcStoreServiceDefinition } from '@coppice/protocol';
import { bind, connectInProcess, createLogger, silentLogger } from '@coppice/runtime';
import { makeTempDir } from '@coppice/testing/servers';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { startGc } from './index';

const EVERY_SECOND = '* * * * * *';
let home, jobs, gc, store, events, calls, reclaims, archivings, maintain;

beforeEach(async () => {
  home = findHome({ COPPICE_HOME: makeTempDir() });
  await createProfile(home, 'default');
  jobs = createLocalJobs({ log: silentLogger, stateDir: makeTempDir() });
  events = new EventEmitter();
  [calls, reclaims, archivings] = [[], [], []];
  maintain = async ({ apply }) => ({ wal: { walBytes: 5, checkpointed: apply } });
  const maintainDatabase = (request, { signal }) => {
    calls.push(request);
    events.emit('maintained');
    return maintain(request, signal);
  };
  const reclaimStorage = async (request) => (reclaims.push(request), {});
  const archiveSessions = async (request) => (archivings.push(request), { archive: { wouldArchive: 2 } });
  store = connectInProcess(
    [bind(GcStoreServiceDefinition, { maintainDatabase, reclaimStorage, archiveSessions })],
    silentLogger,
  );
});
afterEach(async () => {
  await gc.stop();
  await jobs.close();
});

async function start() {
  const log = createLogger('gc', { write: (line) => events.emit(JSON.parse(line).msg, JSON.parse(line)) });
  gc = await startGc({ bus: createLocalBus(silentLogger), jobs, home, store, log, configCheckMs: 10 });
}

function configure(schedule) {
  const path = configPath(home, 'default');
  writeFileSync(`${path}.new`, `gc:\n  schedule: "${schedule}"\n`);
  renameSync(`${path}.new`, path);
}

const scheduleSet = () => once(events, 'Set the gc schedule').then(([{ schedule }]) => schedule);

/** Two ticks of another schedule, between which one of gc's would have come. */
async function letASecondPass() {
  const clock = { ...gcJob, name: 'clock' };
  await jobs.work(clock, async () => (events.emit('tick'), { apply: false }));
  await jobs.schedule(clock, { id: 'clock', cron: EVERY_SECOND }, { apply: false });
  await once(events, 'tick');
  await once(events, 'tick');
}

test('a run is dry unless it is applied', async () => {
  await start();

  const reports = [await jobs.run(gcJob, { apply: false }), await jobs.run(gcJob, { apply: true })];

  expect(calls).toEqual([{ apply: false }, { apply: true }]);
  expect(reports).toMatchObject([
    { apply: false, wal: { walBytes: 5, checkpointed: false } },
    { apply: true, wal: { walBytes: 5, checkpointed: true } },
  ]);
});

test('the write grace is that of the request, or the config, or 5 minutes, and never under 1', async () => {
  await start();
  const reports = [await jobs.run(gcJob, {})];
  writeFileSync(configPath(home, 'default'), 'gc:\n  writeGraceMinutes: 15\n');
  for (const writeGraceMinutes of [undefined, 2, 0])
    reports.push(await jobs.run(gcJob, { writeGraceMinutes }));

  expect(reclaims.map((request) => request.writeGraceMinutes)).toEqual([5, 15, 2, 1]);
  expect(reports.map((report) => report.writeGraceRaised)).toEqual([false, false, false, true]);
});

test('each profile is archived by its own settings, which the request overrides', async () => {
  await start();
  await createProfile(home, 'work');
  writeFileSync(configPath(home, 'work'), 'gc: { coldArchiveAfterDays: 7, retainNewestPerCwd: 3 }');
  const { archive } = await jobs.run(gcJob, { retainNewestPerCwd: 0 });

  expect(archive.wouldArchive).toBe(4);
  expect(archivings).toMatchObject([
    {
      profile: 'default',
      apply: false,
      coldArchiveAfterDays: 30,
      retainNewestGlobal: 20,
      retainNewestPerCwd: 0,
    },
    { profile: 'work', apply: false, coldArchiveAfterDays: 7, retainNewestGlobal: 20, retainNewestPerCwd: 0 },
  ]);
});

test("the store's failure reaches the caller", async () => {
  maintain = () => Promise.reject(new CoppiceError(ProblemCode.UNAVAILABLE, 'The database is down.'));
  await start();

  await expect(jobs.run(gcJob, { apply: true })).rejects.toThrow('The database is down.');
});

test("a stop doesn't wait for a long vacuum", async () => {
  maintain = (_request, signal) => once(signal, 'abort');
  await start();
  const stopped = once(events, 'maintained').then(() => gc.stop());

  await expect(jobs.run(gcJob, { apply: true })).rejects.toThrow('stopped before it finished');
  await stopped;
});

test('the schedule is daily, follows the config, and applies', async () => {
  expect(await Promise.all([scheduleSet(), start()])).toContain('0 3 * * *');

  configure(EVERY_SECOND);

  await once(events, 'Ran gc');
  expect(calls.at(-1)).toEqual({ apply: true });
});

test("off ends the schedule, whatever ails the profile's other files, and leaves gc by hand", async () => {
  configure(EVERY_SECOND);
  await start();

  writeFileSync(keysPath(home, 'default'), '[', { mode: 0o600 });
  configure('OFF');

  expect(await scheduleSet()).toBe('off');
  await jobs.run(gcJob, { apply: false });
  await letASecondPass();
  expect(calls.at(-1)).toEqual({ apply: false });
});

test('a broken config is reported, and leaves the schedule as it is', async () => {
  configure(EVERY_SECOND);
  await start();

  configure('sometimes');

  const [{ trouble }] = await once(events, 'The gc schedule stays as it is');
  expect(trouble).toContain('line 2: gc.schedule must be off, or a cron expression');
  await once(events, 'Ran gc');
});
