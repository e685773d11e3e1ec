import { nextTickMs } from '@coppice/jobs';
import { required, Schedule, type ScheduledWork } from '@coppice/protocol';
import type { Sql, Statement } from '../database/sql';

export function workOf({ work }: Schedule): ScheduledWork {
  return required(work, "the schedule's work");
}

/** From now, so however many ticks were missed, they come to one. */
export function nextTickOf(schedule: Schedule): Date {
  const { cron, timeZone } = workOf(schedule);
  return new Date(nextTickMs({ id: schedule.id, cron, timeZone }, Date.now()));
}

/** For a statement that gives the column `record`. */
export async function schedulesFrom(
  rows: PromiseLike<readonly { record: Uint8Array }[]>,
): Promise<Schedule[]> {
  return (await rows).map(({ record }) => Schedule.decode(record));
}

/** Does nothing if the name is taken. */
export function insertSchedule(sql: Sql, schedule: Schedule): Statement[] {
  const { id, profile, name, nextTickAt } = schedule;
  return [
    sql`insert into profiles (name) values (${profile}) on conflict do nothing`,
    sql`
      insert into schedules (id, profile, name, next_tick_at, record)
      values (${id}, ${profile}, ${name}, ${required(nextTickAt, 'the next tick')}, ${Schedule.encode(schedule).finish()})
      on conflict (profile, name) do nothing`,
  ];
}
