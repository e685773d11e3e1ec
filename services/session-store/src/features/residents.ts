// Residents: a session with a schedule of its own, each tick of which is an input to it.
import { nextTickMs } from '@coppice/jobs';
import {
  type AddResidentRequest,
  type Caller,
  callerOf,
  type ChangeResidentRequest,
  CoppiceError,
  describeError,
  hasProblem,
  type ListResidentsRequest,
  type ListResidentsResponse,
  Note,
  OWNER_TOKEN_NAME,
  ProblemCode,
  Queue,
  type RemoveResidentRequest,
  required,
  Resident,
  type ResidentTerms,
  Schedule,
  type Session,
  SessionKind,
  SubmitInputRequest,
  type WakeResidentRequest,
} from '@coppice/protocol';
import { clockTimeAndZone, nextWaking } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../change/store';
import { violatedConstraint } from '../database/errors';
import { nameAfter, nextCursorOf } from '../database/paging';
import type { Sql, Statement } from '../database/sql';
import { withOwnersOverride } from '../rows/hosts';
import { readOrCreateSession, toSession } from '../rows/sessions';
import { findInput } from '../turn/inputs';
import { updateResident } from '../turn/residents';
import { admitInput } from '../turn/submit';
import { type TokenRow, toToken } from './tokens';

const MAX_PAGE = 200;

export async function addResident(store: Store, request: AddResidentRequest): Promise<Session> {
  const { sessionId, name, brief, terms } = request;
  const wanted = required(request.session, 'the session');
  const decide = (change: SessionChange): Session => {
    if (change.session.resident?.name === name) return change.session;
    if (change.basis.revision > 0)
      throw new CoppiceError(ProblemCode.CONFLICT, `There is a session ${sessionId} already.`);
    change.updateSession({
      kind: SessionKind.SCHEDULED,
      title: wanted.title || name,
      resident: Resident.create({ name, terms }),
    });
    change.write(insertResident(store.sql, change.session, store.caller));
    change.append({ $case: 'goal', goal: { text: brief, paused: false } });
    updateResident(change, { tickAt: nextTickOf(terms, change.now) });
    return change.session;
  };
  try {
    return await changeSession(store, sessionId, decide, () => readOrCreateSession(store, sessionId, wanted));
  } catch (error) {
    if (violatedConstraint(error) !== 'schedules_profile_name_key') throw error;
    throw new CoppiceError(
      ProblemCode.CONFLICT,
      `There is a resident or a schedule "${name}" already. Choose another name, or change it with \`coppice resident set\`.`,
    );
  }
}

/** The row is never due until `updateResident` says when. */
export function insertResident(sql: Sql, { id, profile, resident }: Session, caller: Caller): Statement {
  const { name } = required(resident, 'the resident');
  const tokenName = namedTokenOf(caller);
  return sql`
    insert into schedules (id, session_id, profile, name, next_tick_at, record, token_name, needs_token)
    values (
      ${id}, ${id}, ${profile}, ${name}, 'infinity', ${Schedule.encode(Schedule.create({ id, profile, name })).finish()},
      (select name from tokens where name = ${tokenName}), ${tokenName !== ''}
    )`;
}

function namedTokenOf({ tokenName }: Caller): string {
  return tokenName === OWNER_TOKEN_NAME ? '' : tokenName;
}

function nextTickOf(terms: ResidentTerms | undefined, now: Date): Date | undefined {
  const { cron, timeZone } = terms ?? {};
  return cron ? new Date(nextTickMs({ id: '', cron, timeZone }, now.getTime())) : undefined;
}

export async function listResidents(
  { sql }: Store,
  request: ListResidentsRequest,
): Promise<ListResidentsResponse> {
  const limit = Math.min(request.limit || MAX_PAGE, MAX_PAGE);
  const after = nameAfter(request.cursor);
  const rows = await sql<{ name: string; record: Uint8Array }[]>`
    select name, sessions.record from schedules join sessions on sessions.id = session_id
    where schedules.profile = ${request.profile} and name > ${after} order by name limit ${limit + 1}`;
  return {
    sessions: rows.slice(0, limit).map(toSession),
    nextCursor: nextCursorOf(rows, limit, ({ name }) => name),
  };
}

async function changeNamed(
  store: Store,
  { profile, name }: { profile: string; name: string },
  decide: (change: SessionChange, resident: Resident) => void | Promise<void>,
): Promise<Session> {
  const missing = new CoppiceError(
    ProblemCode.NOT_FOUND,
    `The profile "${profile}" has no resident "${name}". \`coppice resident list\` shows those there are.`,
  );
  const [row] = await store.sql<{ id: string }[]>`
    select id from schedules where profile = ${profile} and name = ${name} and session_id is not null`;
  if (!row) throw missing;
  return changeSession(store, row.id, async (change) => {
    if (!change.session.resident) throw missing;
    await decide(change, change.session.resident);
    return change.session;
  });
}

export function changeResident(store: Store, request: ChangeResidentRequest): Promise<Session> {
  const { paused, brief } = request;
  const given = Object.entries(request.terms ?? {}).filter(([, value]) => value !== undefined);
  const onlyPauses = paused === true && brief === undefined && given.length === 0;
  return changeNamed(onlyPauses ? withOwnersOverride(store) : store, request, (change, before) => {
    const terms: ResidentTerms = { ...before.terms, ...Object.fromEntries(given) };
    const isResumed = before.paused && paused === false;
    // The ticks that a pause skipped don't run afterwards.
    const isRetimed =
      isResumed || terms.cron !== before.terms?.cron || terms.timeZone !== before.terms?.timeZone;
    updateResident(change, {
      terms,
      ...(isRetimed && { tickAt: nextTickOf(terms, change.now) }),
      ...(paused !== undefined && { paused, pauseReason: '', failedWakings: 0 }),
    });
    if (brief !== undefined && brief !== change.session.goal?.text)
      change.append({ $case: 'goal', goal: { text: brief, paused: false } });
    const tokenName = namedTokenOf(store.caller);
    if (paused === false)
      change.write(store.sql`
        update schedules set token_name = (select name from tokens where name = ${tokenName}), needs_token = ${tokenName !== ''}
        where session_id = ${change.session.id}`);
  });
}

export function removeResident(store: Store, request: RemoveResidentRequest): Promise<Session> {
  return changeNamed(withOwnersOverride(store), request, (change) => {
    change.updateSession({ resident: undefined });
    change.write(store.sql`delete from schedules where session_id = ${change.session.id}`);
  });
}

export function wakeResident(store: Store, request: WakeResidentRequest): Promise<Session> {
  return changeNamed(store, request, async (change, { name }) => {
    if (await findInput(store.sql, change.session.id, request.submissionId)) return;
    if (change.session.activeRun) throw new CoppiceError(ProblemCode.CONFLICT, `${name} is awake already.`);
    await wake(change, request.submissionId, "at the user's request");
  });
}

/** The input, and the step to the next tick, are one commit. */
async function wake(change: SessionChange, submissionId: string, cause: string): Promise<void> {
  const { now } = change;
  const { terms, alarm, note } = required(change.session.resident, 'the resident');
  const hasRung = alarm?.at !== undefined && alarm.at <= now;
  updateResident(change, { tickAt: nextTickOf(terms, now), alarm: hasRung ? undefined : alarm });
  const request = SubmitInputRequest.create({ submissionId, queue: Queue.FOLLOW_UP });
  const text = `You woke at ${clockTimeAndZone(now, terms?.timeZone)}, ${hasRung ? 'by your alarm' : cause}.`;
  await admitInput(change, request, { text, attachments: [], waking: true }, { waking: true });
  // The model wrote these, so they mustn't pass for the user's words.
  const own = [hasRung && alarm.reason && `Your alarm: ${alarm.reason}`, note && `Your note: ${note}`].filter(
    Boolean,
  );
  if (own.length > 0)
    change.append({ $case: 'note', note: Note.create({ source: 'resident', text: own.join('\n') }) });
}

type DueRow = TokenRow & { session_id: string; revoked: boolean; needs_token: boolean };

/** One that is at work stays due, and wakes once that has ended. */
export async function wakeDueResidents(shared: Omit<Store, 'caller'>, signal: AbortSignal): Promise<void> {
  const rows = await shared.sql<DueRow[]>`
    select tokens.*, session_id, revoked, needs_token
    from schedules join sessions on sessions.id = session_id left join tokens on tokens.name = token_name
    where next_tick_at <= ${new Date()} and not busy order by next_tick_at`;
  const failures: unknown[] = [];
  for (const row of rows)
    if (!signal.aborted) await wakeDue(shared, row).catch((error: unknown) => failures.push(error));
  if (failures.length > 0) throw failures[0];
}

async function wakeDue(shared: Omit<Store, 'caller'>, row: DueRow): Promise<void> {
  const pause = (pauseReason: string): Promise<void> =>
    changeSession({ ...shared, caller: { ...callerOf(undefined), person: '' } }, row.session_id, (change) => {
      if (change.session.resident) updateResident(change, { paused: true, pauseReason });
    });
  if (row.revoked) return pause('The token that it woke on was revoked.');
  const store = { ...shared, caller: callerOf(row.needs_token ? toToken(row) : undefined) };
  await changeSession(store, row.session_id, (change) => {
    const { session, now } = change;
    if (!session.resident || session.activeRun) return undefined;
    // Its hours may have ended while nothing ran.
    const isDue = nextWaking(session, now)?.getTime() === now.getTime();
    return isDue ? wake(change, `waking ${session.cursor}`, 'by your schedule') : updateResident(change);
  }).catch((error: unknown) => {
    // Its host no longer serves that person, or the token no longer has the profile.
    if (!hasProblem(error, ProblemCode.FORBIDDEN, ProblemCode.NOT_FOUND)) throw error;
    return pause(describeError(error));
  });
}
