import { setTimeout as sleep } from 'node:timers/promises';
import { gcJob, type Jobs } from '@coppice/jobs';
import { type Config, configPath, type Home, readConfig } from '@coppice/profile';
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

export interface FollowedSchedule {
  /** As the config has them now or, while that is broken, as it last did. */
  readonly readSettings: () => Promise<Config['gc']>;
  stop(): Promise<void>;
}

/** Keeps the job's schedule as the default profile's config has it. */
export async function followSchedule({
  jobs,
  home,
  log,
  configCheckMs = CONFIG_CHECK_MS,
}: ScheduleOptions): Promise<FollowedSchedule> {
  const stopping = new AbortController();
  let applied: string | undefined;
  let lastTrouble = '';
  let lastGood: Config['gc'] | undefined;
  const read = async (): Promise<Config['gc']> =>
    (lastGood = (await readConfig(configPath(home, DEFAULT_PROFILE))).gc);

  async function apply(): Promise<void> {
    try {
      const cron = (await read()).schedule;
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
  return {
    readSettings: () =>
      read().catch((error: unknown) => {
        if (lastGood) return lastGood;
        throw error;
      }),
    stop() {
      stopping.abort();
      return following;
    },
  };
}
