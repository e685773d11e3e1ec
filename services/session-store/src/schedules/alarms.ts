import { setTimeout as sleep } from 'node:timers/promises';
import { type Jobs, tickJob } from '@coppice/jobs';
import type { Schedule } from '@coppice/protocol';
import type { Logger } from '@coppice/runtime';
import type { Store } from '../store';
import { schedulesFrom, workOf } from './rows';

const SWEEP_INTERVAL_MS = 5000;

export function setAlarm(jobs: Jobs, schedule: Schedule): Promise<void> {
  const { cron, timeZone } = workOf(schedule);
  return jobs.schedule(tickJob, { id: schedule.id, cron, timeZone }, { scheduleId: schedule.id });
}

/** Sets every schedule's alarm. After that it is the repair, for an alarm or a tick that was lost. */
export async function keepAlarmsUntil(
  signal: AbortSignal,
  { sql, jobs }: Pick<Store, 'sql' | 'jobs'>,
  log: Logger,
): Promise<void> {
  let areAllSet = false;
  do {
    try {
      const lateBefore = new Date(Date.now() - SWEEP_INTERVAL_MS);
      const wanted = areAllSet ? sql`next_tick_at < ${lateBefore}` : sql`true`;
      for (const schedule of await schedulesFrom(
        sql`select * from schedules where not revoked and ${wanted}`,
      )) {
        await setAlarm(jobs, schedule);
        jobs.enqueue(tickJob, { scheduleId: schedule.id }, schedule.id);
      }
      areAllSet = true;
    } catch (error) {
      // The sweep of runs has told of an outage already.
      log.debug({ err: error }, "The schedules weren't looked at");
    }
  } while (await sleep(SWEEP_INTERVAL_MS, true, { signal }).catch(() => false));
}
