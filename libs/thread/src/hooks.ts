// What the verdicts of an event's hooks come to, and what the model and the user are told of them.
import {
  ApprovalRequest,
  type Entry,
  HookDecision,
  HookEvent,
  type HookRun,
  type HookVerdict,
  type ToolCall,
} from '@coppice/protocol';
import { callSubject } from './call-subject';
import { changedFilesText } from './change-words';
import { excludedIds } from './live-entries';
import { oneLine } from './one-line';

const MAX_SHOWN_CHARACTERS = 300;

/** As people write them in a file. */
export const HOOK_EVENTS = {
  SessionStart: HookEvent.SESSION_START,
  UserPromptSubmit: HookEvent.USER_PROMPT_SUBMIT,
  PreToolUse: HookEvent.PRE_TOOL_USE,
  PostToolUse: HookEvent.POST_TOOL_USE,
  PreCompact: HookEvent.PRE_COMPACT,
  Stop: HookEvent.STOP,
  Notification: HookEvent.NOTIFICATION,
} as const;

export function hookEventName(event: HookEvent): string {
  return Object.entries(HOOK_EVENTS).find(([, value]) => value === event)?.[0] ?? 'unknown';
}

/** The verdict that counts. Undefined if no hook ran. */
export function strictestVerdict({ verdicts }: Pick<HookRun, 'verdicts'>): HookVerdict | undefined {
  return verdicts.toSorted((a, b) => b.decision - a.decision)[0];
}

/** The reasons of all the hooks that decided so. */
export function reasonsFor({ verdicts }: Pick<HookRun, 'verdicts'>, decision: HookDecision): string {
  return verdicts
    .filter((verdict) => verdict.decision === decision)
    .map(({ reason }) => reason || 'It gave no reason.')
    .join('\n');
}

/** The arguments that a call runs with, if a hook has changed them. */
export function changedArguments({ verdicts }: HookRun): string | undefined {
  return verdicts.findLast((verdict) => verdict.arguments !== '')?.arguments;
}

/** For a call that a hook wants approved. */
export function hookApproval(call: ToolCall, { reason }: HookVerdict): ApprovalRequest {
  return ApprovalRequest.create({
    toolName: call.name,
    subject: callSubject(call),
    reason: reason ? `A hook asks for your approval: ${reason}` : 'A hook asks for your approval.',
  });
}

export function sendsAgentBack(run: HookRun): boolean {
  return run.event === HookEvent.STOP && strictestVerdict(run)?.decision === HookDecision.BLOCK;
}

/** What the model reads; empty for nothing. Why a call was blocked is in its result. */
export function hookTextForModel(run: HookRun): string {
  const { event, verdicts } = run;
  const isRefused = (strictestVerdict(run)?.decision ?? 0) >= HookDecision.BLOCK;
  if (event === HookEvent.USER_PROMPT_SUBMIT && isRefused) return '';
  const hasFeedback = event === HookEvent.POST_TOOL_USE || sendsAgentBack(run);
  const changed = changedArguments(run);
  const text = [
    hasFeedback && reasonsFor(run, HookDecision.BLOCK),
    ...verdicts.map(({ context }) => context),
    changed && `It changed the call's arguments to ${oneLine(changed, 2000)}`,
  ]
    .filter(Boolean)
    .join('\n');
  const demand = sendsAgentBack(run) ? ' Deal with it before you end your turn.' : '';
  return (
    text && `[Not a prompt, but the output of the user's ${hookEventName(event)} hook.${demand}]\n${text}`
  );
}

/** Empty where the hooks only let things pass, or where a call's result or the run's failure says it all. */
export function hookTextForUser({ event, verdicts, fileChanges }: HookRun): string {
  const hook = `A ${hookEventName(event)} hook`;
  const shown = (text: string): string => oneLine(text, MAX_SHOWN_CHARACTERS);
  const sentences = verdicts.flatMap(
    ({ command, decision, reason, message, context, arguments: changed }) => [
      decision === HookDecision.FAILED &&
        event !== HookEvent.PRE_TOOL_USE &&
        `The ${hookEventName(event)} hook \`${command}\` failed. ${shown(reason)}`,
      decision === HookDecision.BLOCK && BLOCKS[event] && `${hook} ${BLOCKS[event]}: ${shown(reason)}`,
      decision === HookDecision.HALT && event === HookEvent.STOP && `${hook} says: ${shown(reason)}`,
      message && `${hook} says: ${shown(message)}`,
      context && `${hook} gave the agent some context.`,
      changed && `${hook} changed the call's arguments to ${shown(changed)}`,
    ],
  );
  const files = changedFilesText(fileChanges);
  const said = [...new Set([...sentences, files && `${hook} ${files}.`])].flatMap((text) => text || []);
  // A hook's own words may lack the full stop that keeps them apart from the next sentence.
  return said
    .map((text, index) => (index === said.length - 1 || /[.!?]$/.test(text) ? text : `${text}.`))
    .join(' ');
}

const BLOCKS: Partial<Record<HookEvent, string>> = {
  [HookEvent.USER_PROMPT_SUBMIT]: 'blocked the prompt',
  [HookEvent.POST_TOOL_USE]: 'told the agent',
  [HookEvent.PRE_COMPACT]: 'put the compaction off',
  [HookEvent.STOP]: 'sent the agent back',
};

/** The prompts since the last reply that no UserPromptSubmit hook has run for, as when their run was stopped. */
export function uncheckedPrompts(context: readonly Entry[]): { id: number; text: string }[] {
  const unanswered = context.slice(
    context.findLastIndex(({ body }) => body?.kind?.$case === 'assistantMessage') + 1,
  );
  const done = excludedIds(unanswered);
  for (const { body } of unanswered)
    if (body?.kind?.$case === 'hookRun') done.add(body.kind.hookRun.promptId);
  return unanswered.flatMap(({ id, body }) =>
    body?.kind?.$case === 'userMessage' && !done.has(id) ? { id, text: body.kind.userMessage.text } : [],
  );
}
