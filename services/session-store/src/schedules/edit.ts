import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { tickJob } from '@coppice/jobs';
import {
  type AddScheduleRequest,
  CoppiceError,
  ProblemCode,
  type RemoveScheduleRequest,
  Schedule,
} from '@coppice/protocol';
import type { Store } from '../store';
import { setAlarm } from './alarms';
import { insertSchedule, nextTickOf, schedulesFrom } from './rows';

export async function addSchedule(
  { sql, jobs, caller }: Store,
  request: AddScheduleRequest,
): Promise<Schedule> {
  const { profile, name } = request;
  const wanted = Schedule.create({ ...request, id: randomUUID(), createdAt: new Date() });
  wanted.nextTickAt = nextTickOf(wanted);
  await sql.batch([
    sql`delete from schedules where profile = ${profile} and name = ${name} and revoked`,
    ...insertSchedule(sql, wanted, caller),
  ]);
  const [schedule] = await schedulesFrom(
    sql`select * from schedules where profile = ${profile} and name = ${name}`,
  );
  // Both have been through the encoder, which drops the difference between unset and empty.
  if (!schedule || !isDeepStrictEqual(schedule.work, Schedule.decode(Schedule.encode(wanted).finish()).work))
    throw new CoppiceError(
      ProblemCode.CONFLICT,
      `There is another schedule "${name}". Choose another name, or first run \`coppice schedule remove ${name}\`.`,
    );
  await setAlarm(jobs, schedule);
  return schedule;
}

export async function removeSchedule(
  { sql, jobs }: Store,
  { profile, name }: RemoveScheduleRequest,
): Promise<Schedule> {
  const [schedule] = await schedulesFrom(
    sql`delete from schedules where profile = ${profile} and name = ${name} returning *`,
  );
  if (!schedule)
    throw new CoppiceError(
      ProblemCode.NOT_FOUND,
      `The profile "${profile}" has no schedule "${name}". \`coppice schedule list\` shows those there are.`,
    );
  await jobs.unschedule(tickJob, schedule.id);
  return schedule;
}
