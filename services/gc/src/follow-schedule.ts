import { setTimeout as sleep } from 'node:timers/promises';
import { gcJob, type Jobs } from '@coppice/jobs';
import { configPath, type Home, readConfig } from '@coppice/profile';
import { DEFAULT_PROFILE, describeError } from '@coppice/protocol';
import type { Logger } from '@coppice/runtime';

const SCHEDULE_ID = 'config';
const CONFIG_CHECK_MS = 10_000;

export interface ScheduleOptions {
  readonly jobs: Jobs;
  readonly home: Home;
  readonly log: Logger;
  /** How soon an edit to `gc.schedule` takes effect. */
  readonly configCheckMs?: number;
}

/** Keeps the job's schedule as the default profile's config has it. Returns a function that stops following. */
export async function followSchedule({
  jobs,
  home,
  log,
  configCheckMs = CONFIG_CHECK_MS,
}: ScheduleOptions): Promise<() => Promise<void>> {
  const stopping = new AbortController();
  let applied: string | undefined;
  let lastTrouble = '';

  async function apply(): Promise<void> {
    try {
      const cron = (await readConfig(configPath(home, DEFAULT_PROFILE))).gc.schedule;
      lastTrouble = '';
      if (cron === applied) return;
      if (cron === 'off') await jobs.unschedule(gcJob, SCHEDULE_ID);
      else await jobs.schedule(gcJob, { id: SCHEDULE_ID, cron }, { apply: true });
      applied = cron;
      log.info({ schedule: cron }, 'Set the gc schedule');
    } catch (error) {
      // Falling back to the default could start what the file was meant to turn off.
      const trouble = describeError(error);
      if (trouble !== lastTrouble) log.warn({ trouble }, 'The gc schedule stays as it is');
      lastTrouble = trouble;
    }
  }

  async function follow(): Promise<void> {
    const options = { signal: stopping.signal, ref: false };
    while (await sleep(configCheckMs, true, options).catch(() => false)) await apply();
  }

  await apply();
  const following = follow();
  return () => {
    stopping.abort();
    return following;
  };
}
