import { tickJob } from '@coppice/jobs';
import {
  derivedId,
  type NewSession,
  Queue,
  type ReadDueScheduleRequest,
  required,
  Schedule,
  SessionKind,
  SubmitInputRequest,
  type TakeTickRequest,
} from '@coppice/protocol';
import { clockTime } from '@coppice/thread';
import { violatedConstraint } from '../database/errors';
import type { Sql, Statement } from '../database/sql';
import { submitInput } from '../inputs/admit';
import { emptySession } from '../sessions/create';
import { findSessionRow, type SessionRow } from '../sessions/read';
import type { Store } from '../store';
import { nextTickOf, schedulesFrom, workOf } from './rows';

export async function readDueSchedule(
  { sql, jobs }: Store,
  { scheduleId }: ReadDueScheduleRequest,
): Promise<Schedule | undefined> {
  const [schedule] = await schedulesFrom(
    sql`select * from schedules where id = ${scheduleId} and not revoked`,
  );
  // A revocation leaves the alarm, and after a removal another store may have set it again.
  if (!schedule) await jobs.unschedule(tickJob, scheduleId);
  return schedule && tickOf(schedule) <= new Date() ? schedule : undefined;
}

export async function takeTick(store: Store, request: TakeTickRequest): Promise<void> {
  const { sql } = store;
  const schedule = required(request.schedule, 'the schedule');
  const preparation = required(request.preparation, 'the preparation');
  try {
    if (await isAtWork(sql, schedule))
      await moveOn(sql, schedule, { skippedTicks: schedule.skippedTicks + 1, problem: undefined });
    else if (preparation.$case === 'problem') await moveOn(sql, schedule, { problem: preparation.problem });
    else await beginSession(store, schedule, preparation.session);
  } catch (error) {
    if (violatedConstraint(error) !== 'schedules_take_a_tick_once') throw error;
  }
}

async function isAtWork(sql: Sql, { lastSessionId }: Schedule): Promise<boolean> {
  return (
    lastSessionId !== '' && (await sql`select from sessions where id = ${lastSessionId} and busy`).length > 0
  );
}

/** The session, its prompt and the step to the next tick are one commit. */
async function beginSession(store: Store, schedule: Schedule, wanted: NewSession): Promise<void> {
  const { prompt, maxSteps, maxCostUsd } = workOf(schedule);
  const sessionId = derivedId('tick', schedule.id, tickOf(schedule).toISOString());
  const request = SubmitInputRequest.create({
    sessionId,
    submissionId: 'tick',
    queue: Queue.FOLLOW_UP,
    message: { text: prompt },
    maxSteps,
    maxCostUsd,
  });
  const begun = { lastSessionId: sessionId, lastStartedAt: new Date(), skippedTicks: 0, problem: undefined };
  await submitInput(store, request, {
    read: async () => (await findSessionRow(store, sessionId)) ?? newSession(sessionId, schedule, wanted),
    onAdmit: (change) => change.write(moveOn(store.sql, schedule, begun)),
  });
}

function newSession(id: string, schedule: Schedule, wanted: NewSession): SessionRow {
  const time = clockTime(tickOf(schedule), workOf(schedule).timeZone);
  const stored = emptySession(id, { ...wanted, title: `${wanted.title || schedule.name}, ${time}` });
  const session = { ...required(stored.session, 'the session'), kind: SessionKind.SCHEDULED };
  return { stored: { ...stored, session }, revision: 0, overdueMs: 0 };
}

function moveOn(sql: Sql, schedule: Schedule, outcome: Partial<Schedule>): Statement {
  const nextTickAt = nextTickOf(schedule);
  return sql`
    update schedules
    set next_tick_at = case when next_tick_at = ${tickOf(schedule)} and not revoked then ${nextTickAt}::timestamptz end,
        record = ${Schedule.encode({ ...schedule, ...outcome, nextTickAt }).finish()}
    where id = ${schedule.id}`;
}

function tickOf({ nextTickAt }: Schedule): Date {
  return required(nextTickAt, 'the next tick');
}
