// What differs in a resident's runs: its day's limits, its alarm, and a waking that has nothing to say.
import { isDeepStrictEqual } from 'node:util';
import {
  CoppiceError,
  type Problem,
  ProblemCode,
  required,
  type Resident,
  type Run,
  type ToolResult,
} from '@coppice/protocol';
import { nextWaking, residentBudgetUsd, residentUse } from '@coppice/thread';
import type { SessionChange } from '../change/session-change';
import { positionAt } from '../rows/paths';
import { moveLeaf } from './leaf';

/** Each failure is told of and stays in the context, so they mustn't go on for ever. */
const MAX_FAILED_WAKINGS = 5;

/** Its schedule's row follows in the same commit. */
export function updateResident(change: SessionChange, fields: Partial<Resident> = {}): void {
  const { session, sql, now } = change;
  const changed = { ...required(session.resident, 'the resident'), ...fields };
  const resident = { ...changed, wakesAt: nextWaking({ ...session, resident: changed }, now) };
  if (isDeepStrictEqual(resident, session.resident)) return;
  change.updateSession({ resident });
  change.write(sql`
    update schedules set next_tick_at = coalesce(${resident.wakesAt ?? null}::timestamptz, 'infinity')
    where session_id = ${session.id}`);
}

export function isOverDailyCost({ session, now }: SessionChange): boolean {
  return session.resident !== undefined && residentBudgetUsd(session, now) <= 0;
}

export function checkDailyCost(change: SessionChange): void {
  if (!isOverDailyCost(change)) return;
  const { name, terms } = required(change.session.resident, 'the resident');
  throw new CoppiceError(
    ProblemCode.COST_LIMIT,
    `${name} has spent its $${terms?.maxCostUsd} for today. Try tomorrow, or run \`coppice resident set ${name} --max-cost DOLLARS\`.`,
  );
}

/** Counts a run that begins towards the resident's day, and returns what that makes of its terms. */
export function beginResidentRun(change: SessionChange, terms: Partial<Run>): Partial<Run> {
  const { maxCostUsd, waking, summary, rewind, worktree } = terms;
  const { session, now } = change;
  const asksModel = summary !== undefined || (!rewind && !worktree);
  if (!asksModel) return { unattended: true };
  checkDailyCost(change);
  const { date, wakings, costUsd } = residentUse(session, now);
  const before = session.resident?.day;
  const costBeforeUsd =
    before?.date === date ? before.costBeforeUsd : (session.usage?.costUsd ?? 0) - costUsd;
  updateResident(change, { day: { date, wakings: wakings + Number(waking === true), costBeforeUsd } });
  const budgetUsd = Math.min(maxCostUsd || Infinity, residentBudgetUsd(session, now));
  return { unattended: true, maxCostUsd: budgetUsd === Infinity ? 0 : budgetUsd };
}

/** Sets its next waking, or pauses it if its wakings keep failing. Returns what to add to the problem's message. */
export function endResidentRun(change: SessionChange, problem: Problem | undefined): string {
  const { resident } = change.session;
  if (!resident) return '';
  // An outage passes, and so does the day.
  const lasts =
    problem && !problem.retryable && problem.code !== ProblemCode.STOPPED && !isOverDailyCost(change);
  const failedWakings = problem ? resident.failedWakings + Number(change.run.waking && lasts) : 0;
  const pauses = lasts && failedWakings >= MAX_FAILED_WAKINGS && !resident.paused;
  const failures = `${failedWakings} wakings in a row have failed`;
  updateResident(change, {
    failedWakings,
    ...(pauses && { paused: true, pauseReason: `${failures}. ${problem.message}` }),
  });
  return pauses ? ` ${failures}, so it is paused until \`coppice resident resume ${resident.name}\`.` : '';
}

export function takeResidentResult(change: SessionChange, { alarm, quiet }: ToolResult): void {
  if (!change.session.resident) return;
  if (alarm) updateResident(change, { alarm: alarm.at && alarm });
  if (quiet?.note !== undefined) updateResident(change, { note: quiet.note });
  if (quiet) change.updateProgress({ wantsQuiet: true });
}

/**
 * Moves the leaf back to before a quiet waking, which stays in the tree as a branch. A waking that changed files or left
 * a job running stays, so that the model knows what it did. So does one with a summary, a pruning or a new model,
 * which would else be had again.
 */
export async function endQuietly(change: SessionChange): Promise<void> {
  change.noteRun({ quiet: true });
  const { leafBeforeWaking, changedFiles, jobs, staysInContext } = change.progress;
  if (changedFiles || jobs?.started.length || staysInContext) return;
  const [{ place }, leaf] = [
    await positionAt(change.sql, change.stored, leafBeforeWaking),
    change.stored.leaf,
  ];
  const isSame =
    place.selectionId === leaf?.selectionId &&
    place.unprunedStartId === leaf.unprunedStartId &&
    (place.counts?.compactions ?? 0) === leaf.counts?.compactions;
  if (isSame) await moveLeaf(change, leafBeforeWaking);
}
