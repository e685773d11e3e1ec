import { nextTickMs } from '@coppice/jobs';
import { type Caller, OWNER_TOKEN_NAME, required, Schedule, type ScheduledWork } from '@coppice/protocol';
import type { Sql, Statement } from '../database/sql';

export function workOf({ work }: Schedule): ScheduledWork {
  return required(work, "the schedule's work");
}

/** From now, so however many ticks were missed, they come to one. */
export function nextTickOf(schedule: Schedule): Date {
  const { cron, timeZone } = workOf(schedule);
  return new Date(nextTickMs({ id: schedule.id, cron, timeZone }, Date.now()));
}

/** For a statement that gives whole rows. */
export async function schedulesFrom(
  rows: PromiseLike<readonly { record: Uint8Array; revoked: boolean }[]>,
): Promise<Schedule[]> {
  return (await rows).map(({ record, revoked }) => ({ ...Schedule.decode(record), revoked }));
}

/** Does nothing if the name is taken. It runs on the caller's token, unless it comes revoked from a backup. */
export function insertSchedule(sql: Sql, schedule: Schedule, { tokenName }: Caller): Statement[] {
  const { id, profile, name, nextTickAt, revoked } = schedule;
  const isNamedToken = tokenName !== '' && tokenName !== OWNER_TOKEN_NAME;
  return [
    sql`insert into profiles (name) values (${profile}) on conflict do nothing`,
    sql`
      insert into schedules (id, profile, name, next_tick_at, record, token_name, needs_token)
      values (
        ${id}, ${profile}, ${name}, ${required(nextTickAt, 'the next tick')}, ${Schedule.encode(schedule).finish()},
        (select name from tokens where name = ${tokenName} and not ${revoked}), ${isNamedToken || revoked}
      )
      on conflict (profile, name) do nothing`,
  ];
}
