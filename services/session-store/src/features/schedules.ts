import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type Jobs, nextTickMs, tickJob } from '@coppice/jobs';
import {
  type AddScheduleRequest,
  type Caller,
  CoppiceError,
  hasProblem,
  type ListSchedulesRequest,
  type ListSchedulesResponse,
  type NewSession,
  OWNER_TOKEN_NAME,
  ProblemCode,
  Queue,
  type ReadDueScheduleRequest,
  type ReadDueScheduleResponse,
  type RemoveScheduleRequest,
  required,
  Schedule,
  type ScheduledWork,
  SessionKind,
  SubmitInputRequest,
  type TakeTickRequest,
  toProblem,
} from '@coppice/protocol';
import type { Logger } from '@coppice/runtime';
import { clockTime, sessionIdOfTick } from '@coppice/thread';
import type { Store } from '../change/store';
import { violatedConstraint } from '../database/errors';
import { nameAfter, nextCursorOf } from '../database/paging';
import type { Sql, Statement } from '../database/sql';
import { emptySession, findSessionRow, type SessionRow } from '../rows/sessions';
import { submitInput } from '../turn/submit';
import { wakeDueResidents } from './residents';
import { type TokenRow, toToken } from './tokens';

/** With the longest prompts, a page stays under 16 MB. */
const MAX_PAGE = 200;
const SWEEP_INTERVAL_MS = 5000;

export async function addSchedule(
  { sql, jobs, caller }: Store,
  request: AddScheduleRequest,
): Promise<Schedule> {
  const { profile, name } = request;
  const wanted = Schedule.create({ ...request, id: randomUUID(), createdAt: new Date() });
  wanted.nextTickAt = nextTickOf(wanted);
  await sql.batch([
    sql`delete from schedules where profile = ${profile} and name = ${name} and revoked and session_id is null`,
    ...insertSchedule(sql, wanted, caller),
  ]);
  const [schedule] = await schedulesFrom(
    sql`select * from schedules where profile = ${profile} and name = ${name}`,
  );
  // Both have been through the encoder, which drops the difference between unset and empty.
  if (!schedule || !isDeepStrictEqual(schedule.work, Schedule.decode(Schedule.encode(wanted).finish()).work))
    throw new CoppiceError(
      ProblemCode.CONFLICT,
      `There is another schedule, or a resident, "${name}". Choose another name, or first run \`coppice schedule remove ${name}\`.`,
    );
  await setAlarm(jobs, schedule);
  return schedule;
}

export async function removeSchedule(
  { sql, jobs }: Store,
  { profile, name }: RemoveScheduleRequest,
): Promise<Schedule> {
  const [schedule] = await schedulesFrom(
    sql`delete from schedules where profile = ${profile} and name = ${name} and session_id is null returning *`,
  );
  if (!schedule)
    throw new CoppiceError(
      ProblemCode.NOT_FOUND,
      `The profile "${profile}" has no schedule "${name}". \`coppice schedule list\` shows those there are.`,
    );
  await jobs.unschedule(tickJob, schedule.id);
  return schedule;
}

export async function listSchedules(
  { sql }: Pick<Store, 'sql'>,
  request: ListSchedulesRequest,
): Promise<ListSchedulesResponse> {
  const limit = Math.min(request.limit || MAX_PAGE, MAX_PAGE);
  const after = nameAfter(request.cursor);
  const found = await schedulesFrom(
    sql`select * from schedules where profile = ${request.profile} and name > ${after} and session_id is null order by name limit ${limit + 1}`,
  );
  return { schedules: found.slice(0, limit), nextCursor: nextCursorOf(found, limit, ({ name }) => name) };
}

export async function readDueSchedule(
  { sql, jobs }: Store,
  { scheduleId }: ReadDueScheduleRequest,
): Promise<Partial<ReadDueScheduleResponse>> {
  const [schedule] = await schedulesFrom(
    sql`select * from schedules where id = ${scheduleId} and not revoked`,
  );
  // A revocation leaves the alarm, and after a removal another store may have set it again.
  if (!schedule) await jobs.unschedule(tickJob, scheduleId);
  if (!schedule || tickOf(schedule) > new Date()) return {};
  const [row] = await sql<(TokenRow & { revoked: boolean; needs_token: boolean })[]>`
    select tokens.*, revoked, needs_token from schedules left join tokens on tokens.name = token_name
    where id = ${scheduleId}`;
  return !row || row.revoked ? {} : { schedule, token: row.needs_token ? toToken(row) : undefined };
}

export async function takeTick(store: Store, request: TakeTickRequest): Promise<void> {
  const { sql } = store;
  const schedule = required(request.schedule, 'the schedule');
  const preparation = required(request.preparation, 'the preparation');
  try {
    if (await isLastSessionBusy(sql, schedule))
      await advanceSchedule(sql, schedule, { skippedTicks: schedule.skippedTicks + 1, problem: undefined });
    else if (preparation.$case === 'problem')
      await advanceSchedule(sql, schedule, { problem: preparation.problem });
    else await beginSession(store, schedule, preparation.session);
  } catch (error) {
    // Its host no longer serves whoever added it, or not in that mode.
    if (hasProblem(error, ProblemCode.FORBIDDEN))
      return takeTick(store, { schedule, preparation: { $case: 'problem', problem: toProblem(error) } });
    if (violatedConstraint(error) !== 'schedules_take_a_tick_once') throw error;
  }
}

async function isLastSessionBusy(sql: Sql, { lastSessionId }: Schedule): Promise<boolean> {
  return (
    lastSessionId !== '' && (await sql`select from sessions where id = ${lastSessionId} and busy`).length > 0
  );
}

/** The session, its prompt and the step to the next tick are one commit. */
async function beginSession(store: Store, schedule: Schedule, wanted: NewSession): Promise<void> {
  const { prompt, maxSteps, maxCostUsd, unattended } = workOf(schedule);
  const sessionId = sessionIdOfTick(schedule);
  const request = SubmitInputRequest.create({
    sessionId,
    submissionId: 'tick',
    queue: Queue.FOLLOW_UP,
    message: { text: prompt },
    maxSteps,
    maxCostUsd,
    unattended,
  });
  const begun = { lastSessionId: sessionId, lastStartedAt: new Date(), skippedTicks: 0, problem: undefined };
  await submitInput(store, request, {
    read: async () =>
      (await findSessionRow(store, sessionId)) ?? newSession(store, sessionId, schedule, wanted),
    onAdmit: (change) => change.write(advanceSchedule(store.sql, schedule, begun)),
  });
}

function newSession({ caller }: Store, id: string, schedule: Schedule, wanted: NewSession): SessionRow {
  const time = clockTime(tickOf(schedule), workOf(schedule).timeZone);
  const stored = emptySession(
    id,
    { ...wanted, title: `${wanted.title || schedule.name}, ${time}` },
    caller.person,
  );
  const session = { ...required(stored.session, 'the session'), kind: SessionKind.SCHEDULED };
  return { stored: { ...stored, session }, revision: 0, overdueMs: 0 };
}

function advanceSchedule(sql: Sql, schedule: Schedule, outcome: Partial<Schedule>): Statement {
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

function setAlarm(jobs: Jobs, schedule: Schedule): Promise<void> {
  const { cron, timeZone } = workOf(schedule);
  return jobs.schedule(tickJob, { id: schedule.id, cron, timeZone }, { scheduleId: schedule.id });
}

/** Sets every schedule's alarm at the start, and then periodically repairs lost alarms and ticks, and wakes the residents that are due. */
export async function sweepAlarms(
  signal: AbortSignal,
  store: Omit<Store, 'caller'>,
  log: Logger,
): Promise<void> {
  const { sql, jobs } = store;
  let areAllSet = false;
  do {
    try {
      const lateBefore = new Date(Date.now() - SWEEP_INTERVAL_MS);
      const wanted = areAllSet ? sql`next_tick_at < ${lateBefore}` : sql`true`;
      for (const schedule of await schedulesFrom(
        sql`select * from schedules where not revoked and session_id is null and ${wanted}`,
      )) {
        await setAlarm(jobs, schedule);
        jobs.enqueue(tickJob, { scheduleId: schedule.id }, schedule.id);
      }
      areAllSet = true;
      await wakeDueResidents(store, signal);
    } catch (error) {
      // The sweep of runs has already logged the outage.
      log.debug({ err: error }, "The schedules weren't looked at");
    }
  } while (await sleep(SWEEP_INTERVAL_MS, true, { signal }).catch(() => false));
}

function workOf({ work }: Schedule): ScheduledWork {
  return required(work, "the schedule's work");
}

/** Counted from now, so that any number of missed ticks starts only one session. */
export function nextTickOf(schedule: Schedule): Date {
  const { cron, timeZone } = workOf(schedule);
  return new Date(nextTickMs({ id: schedule.id, cron, timeZone }, Date.now()));
}

/** For a statement that gives whole rows. */
async function schedulesFrom(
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
