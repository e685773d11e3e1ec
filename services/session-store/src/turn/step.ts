// CommitStep: stores what a worker has produced and what it does next, in one commit.
import { TICKET_START_MS } from '@coppice/bus';
import {
  ApprovalMode,
  type CommitStepRequest,
  type CommitStepResponse,
  CoppiceError,
  type EntryBody,
  HookEvent,
  ProblemCode,
  required,
  type Run,
  RunState,
  StopReason,
} from '@coppice/protocol';
import { addUsage, repliesToContinue, sendsAgentBack, toolCallsOf } from '@coppice/thread';
import { changeSession, readCachedSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../change/store';
import { spawnAgents } from './agents';
import { abandonForLosses, checkFence, MAX_LOST_EXECUTIONS } from './claim';
import { beginDraft, buildRunView } from './context';
import { waitOutOutage } from './outage';
import { askQuestion } from './questions';
import { finishRewind, recordRewind } from './rewind';
import { countUsage, failRun, finishReply, prepareModelCall, putRun, settleStop } from './runs';
import { saveInstructions } from './settings';
import { addToDailySpend } from './spend';
import { applySummary, orderSummary, orderSummaryAhead } from './summaries';
import {
  appendResult,
  appendScriptCalls,
  openCallOf,
  closeRunningCall,
  keepCallOnHost,
  planChanges,
  requireOpenCall,
  runningTicket,
} from './tool-calls';
import { finishWorktreeOrder } from './worktree-orders';

/** Each event of a run carries all its warnings, so their number is bounded. */
const MAX_WARNINGS = 50;
/** A call that the host didn't start in time is prepared again, but not for ever. */
export const MAX_MISSED_STARTS = 5;
const HAND_OVER = { $case: 'handOver', handOver: true } as const;

export function commitStep(store: Store, request: CommitStepRequest): Promise<CommitStepResponse> {
  const lease = required(request.lease, 'lease');
  return changeSession(
    store,
    lease.sessionId,
    async (change) => {
      checkFence(change, lease);
      const isRepeat = request.step <= change.progress.step;
      const ended = isRepeat ? undefined : await applyStep(change, request);
      return {
        view: await buildRunView(change, request.knownLeafId, ended),
        instructionsRevision: change.stored.instructionsRevision,
      };
    },
    () => readCachedSession(store, lease.sessionId),
  );
}

/** Returns the run if this step ends it. */
async function applyStep(change: SessionChange, request: CommitStepRequest): Promise<Run | undefined> {
  change.updateProgress({ step: request.step, jobs: request.jobs ?? change.progress.jobs });
  if (request.instructions) saveInstructions(change, request);
  addWarnings(change, request.warnings);
  const replies = request.entries.flatMap(({ kind }) =>
    kind?.$case === 'assistantMessage' ? kind.assistantMessage : [],
  );
  addToDailySpend(change, [...request.spent, ...replies]);
  for (const { usage } of request.spent) countUsage(change, usage);
  for (const body of request.entries) appendStepEntry(change, body);
  // An edit whose planned changes are stored may have been written, even if a restarted host says that it never started.
  const isCallLost =
    request.callLost || (request.callNotStarted && change.progress.plannedChanges.length > 0);
  if (isCallLost) closeRunningCall(change);
  else if (request.callNotStarted) {
    change.noteRun({ runningCallId: '' });
    planChanges(change, []);
    change.updateProgress({ missedStarts: change.progress.missedStarts + 1 });
    if (change.progress.missedStarts >= MAX_MISSED_STARTS && !change.run.stopRequested)
      return failForMissedStarts(change);
  }

  // The host died with the runner, as the embedded process does, so the call may be what kills them.
  const { lostExecutions } = change.progress;
  if (isCallLost && lostExecutions >= MAX_LOST_EXECUTIONS && !change.run.stopRequested)
    return abandonForLosses(change, lostExecutions);

  const next = isJudgementStale(change, request) ? HAND_OVER : required(request.next, 'next');
  const leavesCallRunning =
    ['handOver', 'planChanges'].includes(next.$case) && runningTicket(change.stored) !== '';
  const ended =
    change.run.stopRequested && !leavesCallRunning
      ? await settleStop(change)
      : await applyNextMove(change, next);
  if (!ended && request.summaryAhead && next.$case === 'proceed')
    orderSummaryAhead(change, request.summaryAhead);
  if (!ended) beginDraft(change);
  return ended;
}

function failForMissedStarts(change: SessionChange): Promise<Run> {
  const message =
    `A tool call wasn't run: ${MAX_MISSED_STARTS} times in a row, it took over ${TICKET_START_MS / 1000} seconds to record it ` +
    'and reach the workspace host. The database or the machine may be overloaded. Continue the session when it is faster.';
  return failRun(change, { code: ProblemCode.UNAVAILABLE, message, retryable: true });
}

/** The approval mode changed while the runner judged a call, so the next execution must judge it again. */
function isJudgementStale({ session }: SessionChange, { next, approvalMode }: CommitStepRequest): boolean {
  const isVerdict = next?.$case === 'ask' || next?.$case === 'startCall';
  return isVerdict && approvalMode !== ApprovalMode.UNSPECIFIED && approvalMode !== session.approvalMode;
}

function addWarnings(change: SessionChange, added: readonly string[]): void {
  const warnings = [...new Set([...change.run.warnings, ...added])].slice(0, MAX_WARNINGS);
  if (warnings.length > change.run.warnings.length) change.updateRun({ warnings });
}

function appendStepEntry(change: SessionChange, { kind }: EntryBody): void {
  switch (kind?.$case) {
    case 'assistantMessage': {
      const { id } = change.append(kind);
      const openCalls = toolCallsOf(kind.assistantMessage).map((call) => openCallOf(call));
      change.updateProgress({ openCalls, inputUnanswered: false, summaries: 0, lastOutageWait: undefined });
      const { steps, usage } = change.run;
      const isCut = kind.assistantMessage.stopReason === StopReason.LENGTH;
      change.noteRun({
        replyEntryId: id,
        cutReplyIds: [...repliesToContinue(change.run), ...(isCut ? [id] : [])],
        planId: 0,
        steps: steps + 1,
        usage: addUsage(usage, kind.assistantMessage.usage),
      });
      return;
    }
    case 'toolResult':
      appendResult(change, kind.toolResult);
      // Only a result counts as progress. A reply may ask for the call that kills one runner after another.
      change.updateProgress({ lostExecutions: 0 });
      return;
    case 'plan':
      return change.noteRun({ planId: change.append(kind).id });
    case 'scriptCalls':
      return appendScriptCalls(change, kind.scriptCalls);
    case 'hookRun':
      change.append(kind);
      if (sendsAgentBack(kind.hookRun))
        change.updateProgress({ timesSentBack: change.progress.timesSentBack + 1 });
      if (kind.hookRun.event === HookEvent.SESSION_START) change.updateProgress({ staysInContext: true });
      if (kind.hookRun.event === HookEvent.STOP) change.updateProgress({ awaitsStopHooks: false });
      return;
    case 'selection':
    case 'note':
    case 'instructions':
    case 'exclusion':
    case 'pruning':
      change.append(kind);
      return;
    case 'userMessage':
    case 'answeredQuestion':
    case 'runCutShort':
    case 'directoryChange':
    case 'compaction':
    case 'branchSummary':
    case 'foreignRecord':
    case 'label':
    case 'leafMove':
    case 'goal':
    case undefined:
      throw new CoppiceError(
        ProblemCode.INVALID_ARGUMENT,
        `A runner can't append an entry of the kind ${kind?.$case}.`,
      );
  }
}

async function applyNextMove(
  change: SessionChange,
  next: NonNullable<CommitStepRequest['next']>,
): Promise<Run | undefined> {
  const noCallOrRetry = { retry: undefined, runningCallId: '' };
  switch (next.$case) {
    case 'proceed':
      change.updateRun(noCallOrRetry);
      return prepareModelCall(change);
    case 'awaitStopHooks':
      change.updateRun(noCallOrRetry);
      change.updateProgress({ awaitsStopHooks: true });
      return undefined;
    case 'startCall':
      change.updateRun({
        ...noCallOrRetry,
        runningCallId: requireOpenCall(change, next.startCall.callId).id,
      });
      change.updateProgress({ ticket: next.startCall.ticket });
      return undefined;
    case 'planChanges':
      planChanges(change, next.planChanges.changes);
      return undefined;
    case 'waitToRetry':
      if (next.waitToRetry.giveUpAt) return waitOutOutage(change, next.waitToRetry);
      change.updateRun({ ...noCallOrRetry, retry: next.waitToRetry });
      return undefined;
    case 'ask':
      requireOpenCall(change, next.ask.callId);
      // A command that asks for a domain goes on running.
      change.noteRun({ retry: undefined, runningCallId: keepCallOnHost(change) });
      askQuestion(change, next.ask);
      return undefined;
    case 'handOver':
    case 'waitForHost': {
      const runningCallId = keepCallOnHost(change);
      const holdup = next.$case === 'waitForHost' ? next.waitForHost : undefined;
      putRun(change, { ...change.run, retry: undefined, runningCallId, holdup, state: RunState.QUEUED });
      return undefined;
    }
    case 'summarize':
      return orderSummary(change, next.summarize);
    case 'summarized':
      return applySummary(change, next.summarized);
    case 'spawn':
      return spawnAgents(change, next.spawn.tasks);
    case 'recordRewind':
      return recordRewind(change, next.recordRewind);
    case 'finishRewind':
      return finishRewind(change, next.finishRewind);
    case 'finishWorktreeOrder':
      return finishWorktreeOrder(change, next.finishWorktreeOrder);
    case 'fail':
      return failRun(change, next.fail);
    case 'finish': {
      const ended = await finishReply(change);
      if (!ended) change.updateRun(noCallOrRetry);
      return ended;
    }
  }
}
