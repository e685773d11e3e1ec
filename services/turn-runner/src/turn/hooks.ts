// When a turn runs the user's hooks, and what follows from their verdicts. An event's verdicts are an entry, which also
// marks it as done. So what is due can be read from the context, by any runner.
import { type Access, type Execution, type NextMove, PROCEED } from '@coppice/execution';
import { profileHooks } from '@coppice/profile';
import {
  type Entry,
  type EntryBody,
  HookDecision,
  HookEvent,
  HookRun,
  type HookTrigger,
  LIMITS,
  ProblemCode,
  type Question,
  required,
  type RunHooksRequest,
  SessionKind,
  type SummaryOrder,
  SummaryReason,
  ToolResult,
  ToolStatus,
} from '@coppice/protocol';
import {
  endsFinishedTurn,
  hookEventName,
  joinedReplyText,
  liveEntries,
  reasonsFor,
  strictestVerdict,
  uncheckedPrompts,
} from '@coppice/thread';
import { isTriggered } from '@coppice/tools';
import { callScope, hookSources, persistBlobs, type Runner } from '../runner';
import { claudeTranscript } from './claude-transcript';
import { closeTurn } from './files';
import { type LatestCall, latestCalls } from './latest-calls';
import { maskerForHost } from './masking';

type Produced = EntryBody['kind'][];

type Occasion = Partial<Pick<RunHooksRequest, 'cause' | 'text' | 'call' | 'result'>> & { promptId?: number };

/** The hooks of these events get a transcript. */
const TRANSCRIPT_EVENTS: readonly HookEvent[] = [
  HookEvent.STOP,
  HookEvent.PRE_COMPACT,
  HookEvent.NOTIFICATION,
];
/** These hooks don't run for a side thread or an agent. */
const OWN_SESSION_EVENTS: readonly HookEvent[] = [
  HookEvent.SESSION_START,
  HookEvent.STOP,
  HookEvent.PRE_COMPACT,
];
const FINISH: NextMove = { $case: 'finish', finish: true };

/** The hooks as they stand for one move of a turn. */
export class Hooks {
  readonly #runner: Runner;
  readonly #execution: Execution;
  readonly #access: Access;
  readonly #triggers: HookTrigger[];

  constructor(runner: Runner, execution: Execution, access: Access) {
    this.#runner = runner;
    this.#execution = execution;
    this.#access = access;
    // A change to the profile's hooks holds at once. The host named the project's when the session was set up.
    const own = runner.isHostPersonal ? [] : profileHooks(access.profile.config.hooks);
    this.#triggers = [...execution.equipment.hookTriggers, ...own.flatMap(({ trigger }) => trigger ?? [])];
  }

  /** Runs the next hooks that come before any call or request, if there are some. Returns whether it has committed. */
  async runDue(): Promise<boolean> {
    const { run, openCalls, awaitsStopHooks } = this.#execution;
    const due = run.summary
      ? this.summarize(run.summary)
      : awaitsStopHooks
        ? this.#stop()
        : (this.#afterCalls() ??
          (openCalls.length > 0 ? undefined : (this.#sessionStart() ?? this.#prompt())));
    await due;
    return due !== undefined;
  }

  /** Whether a hook runs before an automatic compaction. */
  get watchesCompaction(): boolean {
    return this.#has(HookEvent.PRE_COMPACT, 'auto');
  }

  isDueBefore({ call, hooksBefore }: LatestCall): boolean {
    return !hooksBefore && this.#has(HookEvent.PRE_TOOL_USE, call.name);
  }

  /** A hook that fails blocks its call, since it may have been a guard. */
  async beforeCalls(calls: readonly LatestCall[]): Promise<void> {
    const runs = await Promise.all(calls.map(({ call }) => this.#run(HookEvent.PRE_TOOL_USE, { call })));
    const refusals = runs.flatMap((run): Produced => {
      const decision = decisionOf(run);
      if (decision < HookDecision.FAILED) return [];
      const text =
        decision === HookDecision.FAILED
          ? `The call wasn't run, since the user's PreToolUse hook \`${strictestVerdict(run)?.command}\` failed. ${reasonsFor(run, decision)}`
          : `The user's PreToolUse hook blocked this call: ${reasonsFor(run, decision)}`;
      const toolResult = ToolResult.create({ callId: run.callId, status: ToolStatus.DENIED, text });
      return [{ $case: 'toolResult', toolResult }];
    });
    await this.#execution.commit([...entriesOf(runs), ...refusals], haltOf(runs) ?? PROCEED);
  }

  /** Suspends the run for a person. */
  async ask(question: Question): Promise<void> {
    const { kind } = question;
    const [cause, text] =
      kind?.$case === 'approval'
        ? [
            'permission_prompt',
            `Coppice needs your approval for ${kind.approval.toolName}: ${kind.approval.subject}`,
          ]
        : ['elicitation_dialog', `Coppice asks: ${kind?.clarification.question}`];
    const notified = this.#execution.run.unattended ? [] : await this.#notify(cause, text);
    await this.#execution.commit(notified, { $case: 'ask', ask: question });
  }

  /** Stores the final reply. The run then completes, unless a Stop hook sends the agent back. */
  async answer(produced: Produced): Promise<void> {
    if (!this.#has(HookEvent.STOP)) return this.#finish(produced);
    return this.#execution.commit(produced, { $case: 'awaitStopHooks', awaitStopHooks: true });
  }

  /** Ends a waking that has nothing to say. There is no reply for a Stop hook, and nothing to notify of. */
  async finishQuietly(): Promise<void> {
    return this.#execution.commit(await closeTurn(this.#runner, this.#execution), FINISH);
  }

  /** Passes the run to a compactor. Returns false, with nothing done, if a hook has just put this compaction off. */
  async summarize(order: SummaryOrder): Promise<boolean> {
    const execution = this.#execution;
    const next = { $case: 'summarize', summarize: { ...order, awaitsHooks: false } } as const;
    const cause = order.reason === SummaryReason.REQUESTED ? 'manual' : 'auto';
    const mayWait = order.reason === SummaryReason.THRESHOLD;
    const last = hookRunOf(execution.context.at(-1));
    if (mayWait && last?.event === HookEvent.PRE_COMPACT && decisionOf(last) === HookDecision.BLOCK)
      return false;
    const runs = this.#has(HookEvent.PRE_COMPACT, cause)
      ? [await this.#run(HookEvent.PRE_COMPACT, { cause, text: order.focus })]
      : [];
    const blocked = runs.find((run) => decisionOf(run) === HookDecision.BLOCK);
    const instead = blocked && (mayWait ? PROCEED : failure(blocked, 'blocked the compaction'));
    await execution.commit(entriesOf(runs), haltOf(runs) ?? instead ?? next);
    return true;
  }

  #has(event: HookEvent, subject?: string): boolean {
    const { kind, spawn } = this.#execution.session;
    if (spawn && (event === HookEvent.USER_PROMPT_SUBMIT || OWN_SESSION_EVENTS.includes(event))) return false;
    if (kind === SessionKind.SIDE && OWN_SESSION_EVENTS.includes(event)) return false;
    return this.#triggers.some((trigger) => isTriggered(trigger, event, subject));
  }

  #afterCalls(): Promise<void> | undefined {
    if (!this.#has(HookEvent.POST_TOOL_USE)) return undefined;
    const due = [...latestCalls(this.#execution).values()].find(
      ({ call, result, hooksAfter }) =>
        result?.status === ToolStatus.OK && !hooksAfter && this.#has(HookEvent.POST_TOOL_USE, call.name),
    );
    return due && this.#runAndProceed(HookEvent.POST_TOOL_USE, { call: due.call, result: due.result });
  }

  /** Once for a session, and again after each compaction. */
  #sessionStart(): Promise<void> | undefined {
    if (!this.#has(HookEvent.SESSION_START)) return undefined;
    const { context, session } = this.#execution;
    const last = context.findLast(
      (entry) =>
        entry.body?.kind?.$case === 'compaction' || hookRunOf(entry)?.event === HookEvent.SESSION_START,
    );
    if (hookRunOf(last)) return undefined;
    const cause = last ? 'compact' : session.counts?.assistantMessages ? 'resume' : 'startup';
    return this.#runAndProceed(HookEvent.SESSION_START, { cause });
  }

  /** Any prompt that the model hasn't seen, even of a run that was stopped. */
  #prompt(): Promise<void> | undefined {
    if (!this.#has(HookEvent.USER_PROMPT_SUBMIT)) return undefined;
    const [prompt] = uncheckedPrompts(this.#execution.context);
    return prompt && this.#checkPrompt(prompt.id, prompt.text);
  }

  async #checkPrompt(promptId: number, text: string): Promise<void> {
    const execution = this.#execution;
    const run = await this.#run(HookEvent.USER_PROMPT_SUBMIT, { promptId, text });
    if (decisionOf(run) < HookDecision.BLOCK) return execution.commit(entriesOf([run]), PROCEED);
    const exclusion = { targetId: promptId, excluded: true, replacement: undefined };
    const produced: Produced = [...entriesOf([run]), { $case: 'exclusion', exclusion }];
    const rest = liveEntries(execution.context).filter(
      ({ id, runId }) => id !== promptId && runId === execution.run.id,
    );
    const hasOtherWork = rest.some(({ body }) =>
      ['userMessage', 'assistantMessage'].includes(body?.kind?.$case ?? ''),
    );
    const end = haltOf([run]) ?? (hasOtherWork ? undefined : failure(run, 'blocked the prompt'));
    // It was steering, which came just as the turn was ending.
    if (!end && endsFinishedTurn(rest)) return this.#finish(produced);
    return execution.commit(produced, end ?? PROCEED);
  }

  async #stop(): Promise<void> {
    const execution = this.#execution;
    const reply = execution.context.findLast(({ id }) => id === execution.run.replyEntryId);
    const run = await this.#run(HookEvent.STOP, { text: joinedReplyText([reply]) });
    if (decisionOf(run) !== HookDecision.BLOCK) return this.#finish(entriesOf([run]));
    const isTooOften = execution.timesSentBack >= LIMITS.stopHookBlocks;
    const gaveUp = `has sent the agent back ${LIMITS.stopHookBlocks} times, which is the limit, and still objects`;
    return execution.commit(entriesOf([run]), isTooOften ? failure(run, gaveUp) : PROCEED);
  }

  async #finish(produced: Produced): Promise<void> {
    const execution = this.#execution;
    const { spawn, pendingInputs } = execution.session;
    const closing = await closeTurn(this.#runner, execution);
    const notified =
      spawn || pendingInputs > 0
        ? []
        : await this.#notify('idle_prompt', 'Coppice is waiting for your input');
    return execution.commit([...closing, ...produced, ...notified], FINISH);
  }

  /** A failure is ignored, so that a host that is offline doesn't cost the question or the answer. */
  async #notify(cause: string, text: string): Promise<Produced> {
    if (!this.#has(HookEvent.NOTIFICATION, cause)) return [];
    return this.#run(HookEvent.NOTIFICATION, { cause, text }).then(
      (run) => entriesOf([run]),
      () => [],
    );
  }

  async #runAndProceed(event: HookEvent, occasion: Occasion): Promise<void> {
    const runs = [await this.#run(event, occasion)];
    await this.#execution.commit(entriesOf(runs), haltOf(runs) ?? PROCEED);
  }

  async #run(event: HookEvent, { promptId = 0, ...occasion }: Occasion): Promise<HookRun> {
    const [runner, execution, access] = [this.#runner, this.#execution, this.#access];
    const { session, run, context, interruptions } = execution;
    const record = HookRun.create({ event, callId: occasion.call?.id, promptId });
    if (!this.#has(event, occasion.call?.name ?? occasion.cause)) return record;
    // The id must be the same after a takeover. Steering can move the leaf, so that is used only if nothing else fits.
    const place = occasion.call?.id ?? (promptId || (event === HookEvent.STOP ? 0 : session.leafId));
    const request = {
      ...occasion,
      id: `${event} ${run.replyEntryId} ${place}`,
      event,
      scope: callScope(runner, access, session),
      sources: await hookSources(runner, access),
      wasSentBack: execution.timesSentBack > 0,
      planning: session.selection?.planning,
      model: required(session.selection, 'the selection').model,
      transcript: TRANSCRIPT_EVENTS.includes(event) ? claudeTranscript(session, context) : '',
    };
    const { verdicts, fileChanges, blobs } = await runner.host.runHooks(request, {
      signal: interruptions.workSignal,
    });
    await persistBlobs(runner, execution, blobs);
    const masker = await maskerForHost(runner, access);
    const masked = verdicts.map((verdict) => ({
      ...verdict,
      reason: masker.mask(verdict.reason),
      context: masker.mask(verdict.context),
      message: masker.mask(verdict.message),
    }));
    return { ...record, verdicts: masked, fileChanges };
  }
}

function decisionOf(run: HookRun): HookDecision {
  return strictestVerdict(run)?.decision ?? HookDecision.PASS;
}

function hookRunOf(entry: Entry | undefined): HookRun | undefined {
  return entry?.body?.kind?.$case === 'hookRun' ? entry.body.kind.hookRun : undefined;
}

function entriesOf(runs: readonly HookRun[]): Produced {
  return runs.map((hookRun) => ({ $case: 'hookRun', hookRun }));
}

function haltOf(runs: readonly HookRun[]): NextMove | undefined {
  const halted = runs.find((run) => decisionOf(run) === HookDecision.HALT);
  return halted && failure(halted, 'ended the run');
}

function failure(run: HookRun, what: string): NextMove {
  const message = `A ${hookEventName(run.event)} hook ${what}: ${reasonsFor(run, decisionOf(run))}`;
  return { $case: 'fail', fail: { code: ProblemCode.HOOK_BLOCKED, message, retryable: false } };
}
