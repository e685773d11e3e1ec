// A run's life, as parts of a session's change: it begins, passes the checks before each model call, and ends.
import { randomUUID } from 'node:crypto';
import {
  type BackgroundJob,
  CoppiceError,
  type CountRunsResponse,
  enumName,
  type GetRunRequest,
  type GetRunResponse,
  type Input,
  type Problem,
  ProblemCode,
  required,
  Run,
  RunProgress,
  RunState,
  type Usage,
  WorktreeAction,
  WorktreeOrder,
} from '@coppice/protocol';
import { currentTraceparent } from '@coppice/runtime';
import {
  addUsage,
  hasEnded,
  isTurn,
  joinedReplyText,
  namesOfJobs,
  repliesToContinue,
  selectForNewRun,
} from '@coppice/thread';
import { serviceOwed } from '../change/announce';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../change/store';
import type { Sql } from '../database/sql';
import { readEntry } from '../rows/entries';
import { noteEndedJobs } from './background-jobs';
import { measureChanges } from './change-size';
import { deliverInputs, deliverSteering, holdQueues, readWaiting, type Waiting } from './inputs';
import { closeRound } from './loop-detection';
import { beginResidentRun, endQuietly, endResidentRun, isOverDailyCost } from './residents';
import { closeAllCalls } from './tool-calls';

/** How long a queued run may go unclaimed before the sweep announces it again. */
const ANNOUNCE_GRACE_MS = 2000;

/** Begins a run on the oldest of `waiting`, and returns the inputs that went into it. */
export async function beginRunFromInputs(
  change: SessionChange,
  waiting: readonly Waiting[],
  runId?: string,
): Promise<Input[]> {
  const selected = selectForNewRun(waiting, required(change.session.queueModes, 'queue modes'));
  const inputs = selected.map(({ input }) => input);
  // One unattended input makes the whole run unattended, since its sender expects the run never to wait for an answer.
  const unattended = inputs.some((input) => input.unattended);
  const startedBy = inputs[0]?.author || change.person;
  const waking = inputs.every((input) => input.waking);
  beginRun(change, { id: runId, ...tightestLimits(inputs), unattended, startedBy, waking });
  return deliverInputs(change, selected);
}

function tightestLimits(inputs: readonly Input[]): Pick<Input, 'maxSteps' | 'maxCostUsd'> {
  const tightest = (key: 'maxSteps' | 'maxCostUsd'): number => {
    const limits = inputs.map((input) => input[key]).filter((limit) => limit > 0);
    return limits.length > 0 ? Math.min(...limits) : 0;
  };
  return { maxSteps: tightest('maxSteps'), maxCostUsd: tightest('maxCostUsd') };
}

export function beginRun(
  change: SessionChange,
  {
    id = randomUUID(),
    startedBy = change.person,
    ...terms
  }: Partial<
    Pick<
      Run,
      | 'id'
      | 'startedBy'
      | 'maxSteps'
      | 'maxCostUsd'
      | 'unattended'
      | 'waking'
      | 'summary'
      | 'rewind'
      | 'worktree'
    >
  >,
): void {
  change.stored.progress = RunProgress.create({ traceparent: currentTraceparent() });
  change.addPeople([startedBy]);
  const mayChangeFiles = terms.rewind !== undefined || (!terms.summary && !terms.worktree);
  if (mayChangeFiles) forgetWorktreeState(change);
  const residentTerms = change.session.resident && beginResidentRun(change, terms);
  putRun(
    change,
    Run.create({
      id,
      sessionId: change.session.id,
      state: RunState.QUEUED,
      ...terms,
      ...residentTerms,
      startedBy,
      host: change.session.host,
      usage: {},
      startedAt: change.now,
    }),
  );
  if (!isTurn(change.run)) return;
  for (const note of change.stored.pendingNotes) change.append({ $case: 'note', note });
  change.stored.pendingNotes = [];
  if (terms.waking) change.updateProgress({ leafBeforeWaking: change.session.leafId });
}

/** Before a run that may change files: clears an attempt's check result, and a worktree's `discarded` mark. */
function forgetWorktreeState(change: SessionChange): void {
  const { worktree, attempt } = change.session;
  if (!worktree?.discarded && attempt?.checkPassed === undefined) return;
  change.updateSession({
    worktree: worktree && { ...worktree, discarded: false },
    attempt: attempt && { ...attempt, checkPassed: undefined },
  });
}

/** If no tool call is open: checks the limits, notes ended jobs, delivers steering and checks for a loop. Returns the run if that ends it. */
export async function prepareModelCall(change: SessionChange): Promise<Run | undefined> {
  if (change.progress.openCalls.length > 0 || change.progress.awaitsStopHooks) return undefined;
  // If another call in the same reply failed, ignore `stay_quiet`, so that the model sees the failure.
  if (change.progress.wantsQuiet && change.progress.callHistory?.openRound?.failed)
    change.updateProgress({ wantsQuiet: false });
  if (change.progress.wantsQuiet) return undefined;
  const overBudget = costLimitProblem(change.run);
  if (overBudget) return failRun(change, overBudget);
  if (change.run.summary || !isTurn(change.run)) return undefined;
  if (isAtStepLimit(change.run)) {
    const message = `The run reached its limit of ${change.run.maxSteps} model replies without a final answer.`;
    return failRun(change, { code: ProblemCode.STEP_LIMIT, message, retryable: false });
  }
  // Nothing may come between the pieces of a cut reply.
  if (repliesToContinue(change.run).length === 0) noteEndedJobs(change);
  await deliverSteering(change);
  return checkForLoop(change);
}

/** Warns a model that repeats the same calls. If it has repeated them too often, fails the run and returns it. */
async function checkForLoop(change: SessionChange): Promise<Run | undefined> {
  const { callHistory } = change.progress;
  if (!callHistory?.openRound) return undefined;
  const { history, note, problem } = closeRound(callHistory);
  if (problem) return failRun(change, problem);
  change.updateProgress({ callHistory: history });
  if (note) change.append({ $case: 'note', note });
  return undefined;
}

/** After the model's final reply, or its wish to stay quiet: completes the run and returns it, unless steering was waiting. */
export async function finishReply(change: SessionChange): Promise<Run | undefined> {
  if (!isAtStepLimit(change.run) && !costLimitProblem(change.run) && (await deliverSteering(change)))
    return undefined;
  if (change.progress.wantsQuiet) await endQuietly(change);
  return completeRun(change);
}

function isAtStepLimit({ steps, maxSteps }: Run): boolean {
  return maxSteps > 0 && steps >= maxSteps;
}

/** For what no entry of this session records: a summary, or the work of an agent. */
export function countUsage(change: SessionChange, usage: Usage | undefined): void {
  change.noteRun({ usage: addUsage(change.run.usage, usage) });
  change.updateSession({ usage: addUsage(change.session.usage, usage) });
}

export function costLimitProblem({ maxCostUsd, usage }: Run): Problem | undefined {
  const costUsd = usage?.costUsd ?? 0;
  if (maxCostUsd === 0 || costUsd < maxCostUsd) return undefined;
  const [cost, limit] = [costUsd, maxCostUsd].map((usd) => `$${Number(usd.toPrecision(4))}`);
  const message = `The run has cost ${cost}, and its limit is ${limit}.`;
  return { code: ProblemCode.COST_LIMIT, message, retryable: false };
}

export function completeRun(change: SessionChange): Promise<Run> {
  return endRun(change, RunState.COMPLETED, undefined);
}

export function failRun(change: SessionChange, problem: Problem): Promise<Run> {
  closeAllCalls(change);
  holdQueues(change);
  return endRun(change, RunState.FAILED, problem);
}

/** Ends a run whose stop was requested. The request held the queues; if a prompt has released them since, it runs next. */
export function settleStop(change: SessionChange): Promise<Run> {
  const { started = [], earlier = [] } = change.stored.progress?.jobs ?? {};
  const notes = [
    ...describeJobs('The stop ended the background commands that this run started', started),
    ...describeJobs('The stop left alone the background commands of earlier runs', earlier),
  ];
  if (notes.length > 0) change.noteRun({ warnings: [...change.run.warnings, ...notes] });
  markCutShort(change, true, notes.join(' ') || undefined);
  return endRun(change, RunState.INTERRUPTED, {
    code: ProblemCode.STOPPED,
    message: 'The run was stopped.',
    retryable: false,
  });
}

export function abandonRun(change: SessionChange, reason: string): Promise<Run> {
  markCutShort(change, false);
  holdQueues(change);
  const message =
    (change.run.rewind ?? change.run.worktree)
      ? reason
      : `${reason} Its history is kept: send a prompt, or continue the session.`;
  return endRun(change, RunState.INTERRUPTED, { code: ProblemCode.ABANDONED, message, retryable: false });
}

function describeJobs(words: string, jobs: readonly BackgroundJob[]): string[] {
  return jobs.length > 0 ? [`${words}: ${namesOfJobs(jobs)}.`] : [];
}

function markCutShort(change: SessionChange, byUser: boolean, detail?: string): void {
  closeAllCalls(change);
  if (isTurn(change.run)) change.append({ $case: 'runCutShort', runCutShort: { byUser, detail } });
}

function unfinishedRewindNote({ rewind }: Run): string {
  if (!rewind?.undoEntryId) return '';
  return ` The conversation has moved, but some files may not be back. To undo all of it, rewind to entry ${rewind.undoEntryId}.`;
}

/** The next run begins in the same change, so no input is ever left between the two. */
async function endRun(change: SessionChange, state: RunState, problem: Problem | undefined): Promise<Run> {
  noteEndedJobs(change);
  if (change.progress.changedFiles) await measureChanges(change);
  const remarks = unfinishedRewindNote(change.run) + endResidentRun(change, problem);
  const ended = {
    ...change.run,
    state,
    problem: problem && { ...problem, message: problem.message + remarks },
    question: undefined,
    retry: undefined,
    holdup: undefined,
    agents: [],
    runningCallId: '',
    endedAt: change.now,
  };
  putRun(change, ended);
  change.stored.progress = undefined;
  if (isOverDailyCost(change)) holdQueues(change);
  if (!change.session.queuesHeld && change.session.pendingInputs > 0)
    await beginRunFromInputs(change, await readWaiting(change));
  else if (
    state === RunState.COMPLETED &&
    isTurn(ended) &&
    change.session.attempt?.check &&
    change.session.worktree
  )
    beginRun(change, {
      startedBy: ended.startedBy,
      worktree: WorktreeOrder.create({ action: WorktreeAction.CHECK }),
    });
  return ended;
}

/** Records a run's move to another state, or to another execution. `waitMs` is its lease, or its wait for a retry. */
export function putRun(change: SessionChange, run: Run, waitMs?: number): void {
  const { epoch, traceparent } = change.progress;
  const owedTo = serviceOwed(run) ?? null;
  const dueInMs = owedTo && (waitMs ?? ANNOUNCE_GRACE_MS);
  change.emit({ $case: 'run', run });
  const { runs } = change.rows;
  const { sessionId, id } = run;
  const [state, record] = [enumName(RunState, run.state), Run.encode(run).finish()];
  // A run ends before the next begins, so an earlier row of this one can only be the last.
  if (runs.at(-1)?.id === id) runs.pop();
  runs.push({ sessionId, id, state, epoch, owedTo, dueInMs, traceparent, record });
}

export function getRun(store: Store, { sessionId, runId }: GetRunRequest): Promise<GetRunResponse> {
  return changeSession(store, sessionId, async (change) => {
    const run = await readRun(change, runId);
    return { run, answer: await readAnswer(store.sql, run), session: change.session };
  });
}

export async function findRun({ sql, session }: SessionChange, runId: string): Promise<Run | undefined> {
  if (session.activeRun?.id === runId) return session.activeRun;
  const [row] = await sql<
    { record: Uint8Array }[]
  >`select record from runs where session_id = ${session.id} and id = ${runId}`;
  return row && Run.decode(row.record);
}

export async function readRun(change: SessionChange, runId: string): Promise<Run> {
  const run = await findRun(change, runId);
  if (!run) throw new CoppiceError(ProblemCode.NOT_FOUND, `The session has no run ${runId}.`);
  return run;
}

export async function readAnswer(sql: Sql, run: Run): Promise<string> {
  if (!hasEnded(run) || run.quiet || run.replyEntryId === 0) return '';
  const ids = [...new Set([...run.cutReplyIds, run.replyEntryId])];
  return joinedReplyText(await Promise.all(ids.map((id) => readEntry(sql, run.sessionId, id))));
}

export async function countRuns({ sql, caller: { profiles } }: Store): Promise<CountRunsResponse> {
  const [counts] = await sql<CountRunsResponse[]>`
    select count(*) filter (where owed_to <> 'session-store') as busy, count(*) filter (where owed_to is null) as suspended
    from runs join sessions on sessions.id = session_id
    where state in ('queued', 'running', 'waiting')
      and (${profiles.length === 0} or profile = any(${profiles}::text[]))`;
  return required(counts, 'the counts');
}
