import { randomUUID } from 'node:crypto';
import { type Access, accessFor, environmentFor, type Execution, PROCEED } from '@coppice/execution';
import {
  type AgentTask,
  type AnsweredQuestion,
  ApprovalMode,
  type ApprovalRequest,
  ApprovalScope,
  describeError,
  hasProblem,
  HookDecision,
  type HookVerdict,
  PlacedRule,
  type PrepareCallsRequest,
  type PreparedCall,
  ProblemCode,
  type Question,
  required,
  RunnableCall,
  type RunRef,
  type ToolCall,
  ToolResult,
  ToolStatus,
} from '@coppice/protocol';
import { retryWhileUnavailable, traced } from '@coppice/runtime';
import { hookApproval, seenFiles, strictestVerdict, toolKindOf } from '@coppice/thread';
import { CODE, type Masker, NO_MASKS } from '@coppice/tools';
import { advanceTicket } from '@coppice/bus';
import { callScope, mcpSourcesOfSession, readWholeBlob, type Runner } from '../runner';
import { taskOf } from './delegation';
import { findChanges } from './files';
import { type CallEnd, followCall } from './follow-call';
import { Hooks } from './hooks';
import { entriesOfResults, knownToCalls } from './instructions';
import { type LatestCall, latestCall } from './latest-calls';
import { maskerForHost, maskerForRunner, maskPrepared, maskResult } from './masking';
import { allowedTools } from './request';
import { runInRunner } from './runner-tools';
import { advanceScript, endOfLostEdit } from './scripts';

/** Bounds the files that are open at once, and the size of one commit. */
const MAX_CALLS_AT_ONCE = 8;

type Prepared = NonNullable<PreparedCall['kind']>;

export function runRefOf({ session, run }: Execution): RunRef {
  return { sessionId: session.id, runId: run.id, startedAt: run.startedAt };
}

/** Moves the open calls on by one step. They keep their order, but reads, or tasks, that follow each other go side by side. */
export async function workOnCalls(
  runner: Runner,
  execution: Execution,
  access: Access,
  hooks: Hooks,
): Promise<void> {
  const open = execution.openCalls.slice(0, MAX_CALLS_AT_ONCE);
  const next = open.map(({ id }) => latestCall(execution, id));
  const first = required(next[0], 'the call');
  if (open[0]?.scriptCalls) return advanceScript(runner, execution, access, first);
  const unhooked = sideBySide(next).filter((each) => hooks.isDueBefore(each));
  if (unhooked.length > 0) return hooks.beforeCalls(unhooked);
  const calls = takeWhile(
    next,
    (each) => each === first || !(hooks.isDueBefore(each) || [first, each].some(isScript)),
  ).map(({ call }) => call);
  const masker = await maskerForHost(runner, access);
  const preparedCalls = await (mayRecordInAdvance(runner, execution)
    ? tryInAdvance(runner, execution, access, required(calls[0], 'the call'), masker)
    : prepare(runner, execution, access, { calls, startsReads: true }));
  if (!preparedCalls) return;
  const reads: (() => Promise<CallEnd>)[] = [];
  const tasks: AgentTask[] = [];

  for (const [index, { kind }] of preparedCalls.entries()) {
    const call = required(calls[index], 'the call');
    const prepared = maskPrepared(required(kind, 'the prepared call'), masker);
    const asking =
      prepared.$case === 'delegation' && !open[index]?.approved && hookVerdictOf(execution, call);
    if (asking && asking.decision === HookDecision.ASK) {
      if (reads.length + tasks.length > 0) break;
      return hooks.ask(questionFor(call, { $case: 'approval', approval: hookApproval(call, asking) }));
    }
    if (prepared.$case === 'delegation' && reads.length === 0) {
      const task = await taskOf(runner, execution, access, call, prepared.delegation);
      if ('status' in task && tasks.length > 0) break;
      if ('status' in task) reads.push(async () => ({ $case: 'result', result: task }));
      else tasks.push(task);
      continue;
    }
    if (prepared.$case === 'delegation' || tasks.length > 0) break;
    const question = questionOf(
      prepared,
      open[index]?.approved ? lastShownRequest(execution, call.id) : undefined,
    );
    if (question) {
      if (reads.length > 0) break;
      return hooks.ask(questionFor(call, question));
    }
    if (prepared.$case === 'refused') reads.push(async () => ({ $case: 'result', result: prepared.refused }));
    if (prepared.$case !== 'runnable') continue;
    if (isScript(first)) return advanceScript(runner, execution, access, first);
    const { runnable } = prepared;
    if (!runnable.mayChangeSomething) reads.push(() => run(runner, execution, call, runnable, masker));
    else if (reads.length === 0) return runOnce(runner, execution, call, runnable, masker);
  }
  if (tasks.length > 0) return execution.commit([], { $case: 'spawn', spawn: { tasks } });

  // A read that didn't start, or whose host was lost, stays open and is simply made again.
  const ends = await Promise.all(reads.map((read) => read()));
  const results = ends.flatMap((end) => (end.$case === 'result' ? [end.result] : []));
  await execution.commit(entriesOfResults(execution, results), PROCEED);
}

function isScript({ call }: LatestCall): boolean {
  return call.name === CODE.definition.name;
}

/** The first call, with those that may run beside it. The hooks of any other have to see what the first leaves. */
function sideBySide(calls: readonly LatestCall[]): LatestCall[] {
  const kindOf = ({ call: { name } }: LatestCall): string | undefined =>
    name === 'task' ? name : ['read', 'inspect', 'search'].includes(toolKindOf(name)) ? 'read' : undefined;
  const first = required(calls[0], 'the call');
  return takeWhile(
    calls,
    (each) => each === first || (kindOf(each) !== undefined && kindOf(each) === kindOf(first)),
  );
}

function takeWhile<Item>(items: readonly Item[], isTaken: (item: Item) => boolean): Item[] {
  const end = items.findIndex((item) => !isTaken(item));
  return items.slice(0, end < 0 ? undefined : end);
}

function hookVerdictOf(execution: Execution, { id }: ToolCall): HookVerdict | undefined {
  const { hooksBefore } = latestCall(execution, id);
  return hooksBefore && strictestVerdict(hooksBefore);
}

function questionFor({ id: callId }: ToolCall, kind: Question['kind']): Question {
  return { id: randomUUID(), callId, agentSessionId: '', kind };
}

/** Over a real network, an edit's three round trips are most of its time. One that won't ask can do with one. */
function mayRecordInAdvance({ isHostPersonal }: Runner, { session, openCalls: [call] }: Execution): boolean {
  const isEdit = call?.toolName === 'edit' || call?.toolName === 'write';
  return isHostPersonal && isEdit && !call.approved && session.approvalMode !== ApprovalMode.ASK;
}

/** Records the call, and has the host judge and run it in one go. Returns the judgement if the host didn't start it. */
async function tryInAdvance(
  runner: Runner,
  execution: Execution,
  access: Access,
  call: ToolCall,
  masker: Masker,
): Promise<PreparedCall[] | undefined> {
  const ticket = advanceTicket();
  await execution.commit([], { $case: 'startCall', startCall: { callId: call.id, ticket } });
  if (!execution.holdsRun) return undefined;
  let prepared: PreparedCall[];
  try {
    prepared = await prepare(runner, execution, access, { calls: [call], advanceTicket: ticket });
  } catch (error) {
    const { interruptions } = execution;
    if (interruptions.leaveSignal.aborted) throw error;
    // Only the host knows whether it has begun.
    await finishRunningCall(runner, execution);
    const hasPassed = hasProblem(error, ProblemCode.HOST_OFFLINE) || interruptions.isInterruption(error);
    if (execution.holdsRun && !hasPassed) throw error;
    return undefined;
  }
  const kind = prepared[0]?.kind;
  if (kind?.$case === 'runnable' && kind.runnable.ticket === ticket)
    return void (await commitEnd(
      runner,
      execution,
      await run(runner, execution, call, kind.runnable, masker),
    ));
  await commitEnd(runner, execution, { $case: 'notStarted', notStarted: true });
  return execution.holdsRun ? prepared : undefined;
}

/** The host stops at the first call that may change something. */
async function prepare(
  runner: Runner,
  execution: Execution,
  access: Access,
  wanted: Pick<PrepareCallsRequest, 'calls'> & Partial<PrepareCallsRequest>,
): Promise<PreparedCall[]> {
  const { calls } = wanted;
  const { session, equipment, interruptions } = execution;
  const signal = interruptions.workSignal;
  const scope = callScope(runner, access, session);
  const skillRules = equipment.skillFolders.map((path) => ({ toolName: 'read', path }));
  const mcpTools = equipment.mcpTools.filter((tool) => calls.some(({ name }) => name === tool.name));
  const { scriptId } = latestCall(execution, required(calls[0], 'the call').id);
  const verdicts = calls.flatMap((call) => {
    const verdict = hookVerdictOf(execution, call);
    return verdict ? [[call.id, { decision: verdict.decision, reason: verdict.reason }] as const] : [];
  });
  const request = {
    ...scope,
    ...wanted,
    hookVerdicts: Object.fromEntries(verdicts),
    forScript: scriptId !== undefined,
    knownInstructions: knownToCalls(execution, scriptId !== undefined),
    tools: allowedTools(session, equipment),
    allow: [...scope.allow, ...skillRules.map((rule) => PlacedRule.create({ rule }))],
    seenFiles: calls.some(({ name }) => name === 'write') ? seenFiles(execution.context, scriptId) : [],
    mcpTools,
    mcpSources: mcpTools.length > 0 ? await mcpSourcesOfSession(runner, access, session, signal) : undefined,
  };
  const host = wanted.advanceTicket ? runner.hostOnce : runner.host;
  const response = await host.prepareCalls(request, { signal });
  execution.jobs = response.jobs;
  execution.warn(response.warnings);
  return response.calls;
}

/** The call is on record before it starts, so whoever takes the run over follows it, and doesn't run it again. */
async function runOnce(
  runner: Runner,
  execution: Execution,
  call: ToolCall,
  runnable: RunnableCall,
  masker: Masker,
): Promise<void> {
  if (execution.interruptions.isInterrupted) return;
  await execution.commit([], { $case: 'startCall', startCall: { callId: call.id, ticket: runnable.ticket } });
  if (execution.holdsRun)
    await commitEnd(runner, execution, await run(runner, execution, call, runnable, masker));
}

/** For a call that an earlier execution recorded. */
export async function finishRunningCall(runner: Runner, execution: Execution): Promise<void> {
  const { call } = latestCall(execution, execution.run.runningCallId);
  const runnable = RunnableCall.create({ ticket: execution.runningTicket });
  const masker = await maskerForHost(runner, await environmentFor(runner, execution.session));
  await commitEnd(runner, execution, await run(runner, execution, call, runnable, masker));
}

async function commitEnd(runner: Runner, execution: Execution, end: CallEnd): Promise<void> {
  if (end.$case === 'asks') {
    const hooks = new Hooks(runner, execution, await accessFor(runner, execution.session));
    return hooks.ask({ ...end.question, callId: execution.run.runningCallId });
  }
  if (end.$case === 'notStarted') return execution.commit([], PROCEED, { callNotStarted: true });
  if (end.$case === 'unknown') {
    await recordLostChanges(runner, execution);
    const found = execution.holdsRun ? await endOfLostEdit(runner, execution) : undefined;
    if (found) return commitEnd(runner, execution, found);
    return execution.commit([], PROCEED, { callLost: true });
  }
  const held = { run: runRefOf(execution), tickets: [execution.runningTicket] };
  await execution.commit(entriesOfResults(execution, [end.result]), PROCEED);
  // If this is lost, the store's sweep tells the host.
  runner.host.releaseCalls({ runs: [held] }).catch(() => undefined);
}

/** What a command had done before its host was lost can still be rewound. `write` and `edit` have recorded theirs. */
async function recordLostChanges(runner: Runner, execution: Execution): Promise<void> {
  const changes = await findChanges(runner, execution, { lostTicket: execution.runningTicket });
  if (changes.length > 0) await execution.commit([], { $case: 'planChanges', planChanges: { changes } });
}

async function run(
  runner: Runner,
  execution: Execution,
  call: ToolCall,
  { ticket, isUnmasked, inputBlob, progress }: RunnableCall,
  hostMasker: Masker,
): Promise<CallEnd> {
  const masker = isUnmasked
    ? NO_MASKS
    : ticket
      ? hostMasker
      : await maskerForRunner(runner, execution.session);
  const end = await traced(
    `execute_tool ${call.name}`,
    { 'gen_ai.tool.name': call.name },
    async (): Promise<CallEnd> => {
      if (!ticket) return { $case: 'result', result: await runInRunner(runner, execution, call) };
      try {
        const blob = inputBlob ? await readInputBlob(runner, execution, inputBlob) : undefined;
        return await followCall(runner, execution, {
          ticket,
          inputBlob: blob,
          progress,
          masker,
          answerTo: (question) => answerTo(question, execution),
        });
      } catch (error) {
        if (!inputBlob || !hasProblem(error, ProblemCode.NOT_FOUND)) throw error;
        return {
          $case: 'result',
          result: ToolResult.create({
            callId: call.id,
            status: ToolStatus.ERROR,
            text: describeError(error),
          }),
        };
      }
    },
  );
  return end.$case === 'result' ? { $case: 'result', result: maskResult(end.result, masker) } : end;
}

function readInputBlob(
  runner: Runner,
  { session, interruptions }: Execution,
  sha256: string,
): Promise<Buffer> {
  return retryWhileUnavailable(() => readWholeBlob(runner, session, { sha256 }), interruptions.storeSignal);
}

/** An approval is for the change that was shown. If the file has changed that since, the call asks again. */
function questionOf(prepared: Prepared, approved: ApprovalRequest | undefined): Question['kind'] {
  if (prepared.$case === 'clarification') return prepared;
  const approval = prepared.$case === 'runnable' ? prepared.runnable.approval : undefined;
  if (!approval) return undefined;
  if (!approved) return { $case: 'approval', approval };
  if (approved.diff === approval.diff) return undefined;
  const reason = 'The file has changed since this call was approved.';
  return { $case: 'approval', approval: { ...approval, reason } };
}

function lastShownRequest(execution: Execution, callId: string): ApprovalRequest | undefined {
  const asked = lastAnswered(execution, (question) => question.callId === callId)?.question?.kind;
  return asked?.$case === 'approval' ? asked.approval : undefined;
}

/** For a running call's question. The mode may have become auto since the call began. */
function answerTo(question: Question, execution: Execution): AnsweredQuestion | undefined {
  const stored = lastAnswered(execution, ({ id }) => id === question.id);
  if (stored || execution.session.approvalMode !== ApprovalMode.AUTO) return stored;
  return { question, answer: { kind: { $case: 'approve', approve: ApprovalScope.ONCE } }, answeredBy: '' };
}

function lastAnswered(
  { context }: Execution,
  isWanted: (question: Question) => boolean,
): AnsweredQuestion | undefined {
  return context
    .flatMap(({ body }) => (body?.kind?.$case === 'answeredQuestion' ? body.kind.answeredQuestion : []))
    .findLast(({ question }) => question && isWanted(question));
}
