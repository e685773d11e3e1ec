// What a model request has beside the stored instructions and the context, and whether it fits the model's window.
import type { Model, ReplyRequest } from '@coppice/models';
import type { Config } from '@coppice/profile';
import {
  ApprovalMode,
  Codemode,
  CoppiceError,
  type Equipment,
  LIMITS,
  type McpTool,
  type Problem,
  ProblemCode,
  type Pruning,
  type Session,
  SessionKind,
  type SummaryAhead,
  SummaryOrder,
  SummaryReason,
  type ToolSet,
} from '@coppice/protocol';
import {
  AHEAD_FROM_SHARE,
  chooseCutAhead,
  choosePruning,
  compactionBudget,
  contextTokensBound,
  estimateTokens,
  requestTokens,
} from '@coppice/thread';
import { BUILT_IN_TOOLS, CODE, namesTool, RESIDENT_TOOLS, type ToolDefinition } from '@coppice/tools';
import { codeAsOnlyTool } from './code-tool';

const PLANNING = `# Plan mode

The user wants a plan before any change, so you have only tools that look. Investigate until you know what must be done, and ask about what is theirs to decide. Then end your reply with the whole plan, in Markdown, between <proposed_plan> and </proposed_plan>. If they comment on it, propose it again, whole.`;

const SANDBOX = `# Sandbox

Commands run without asking, in a sandbox. They can write in the working directory and the session's own temporary folder, but not to .git or to files that run by themselves, such as .envrc. They can't read stores of credentials. localhost is the session's own: later commands reach a server that you start in the background, and the job tool gives the address at which the user can open it. Any other connection goes through a proxy, which asks the user for each new domain while the command waits.

For a command that needs more, such as git commit, ssh or docker, set unsandboxed: true and give a reason. That asks the user, so try the sandbox first unless you know that it won't do.`;

const SIDE = `# Side conversation

The latest messages are an aside to the work above, which goes on elsewhere: a call without a result may still be running there. Answer them briefly, and don't take that work up. You can look at files, but not change them.`;

const SPAWNED = `# Delegated task

Another agent gave you this task, and sees only your final reply. Put all that it needs there.`;

function residentInstructions(name: string): string {
  return `# Resident

You are ${name}, and stay on. You wake by the clock or when a person writes, and nobody watches you work. Your final reply is sent to the user. So end a waking with a reply only if you have something new that is worth interrupting them for, and otherwise with stay_quiet. Always answer a person's message.`;
}

const READ_ONLY = 'You can look at files, but not change them.';

/** Plan mode, a side thread and a read-only agent have only the tools that can't change anything. */
export function mayOnlyLook({ selection, kind, spawn }: Session): boolean {
  return selection?.planning === true || kind === SessionKind.SIDE || spawn?.readOnly === true;
}

/** A side thread inherits the mode, but no plan of its own could be carried out. */
export function isPlanning({ kind, selection }: Session): boolean {
  return kind !== SessionKind.SIDE && selection?.planning === true;
}

/** What follows the instructions in every request. It is outside the history, so no compaction loses it. */
export function modeInstructions(session: Session): string[] {
  const { kind, goal, resident } = session;
  const goalTitle = resident ? 'Your standing brief' : "The user's goal for this session";
  return [
    session.approvalMode === ApprovalMode.SANDBOX ? SANDBOX : '',
    kind === SessionKind.SPAWNED ? SPAWNED : '',
    session.spawn?.readOnly ? READ_ONLY : '',
    kind === SessionKind.SIDE ? SIDE : '',
    isPlanning(session) ? PLANNING : '',
    resident ? residentInstructions(resident.name) : '',
    goal?.text && !goal.paused ? `# ${goalTitle}\n\n${goal.text}` : '',
  ].filter(Boolean);
}

/** The tools that the model is offered. Calls are checked against the same set, so a prompt cannot widen it. */
export function allowedTools(session: Session, { mcpTools, codemode }: Equipment): ToolSet {
  const { selection, kind, spawn } = session;
  const maySpawn = kind !== SessionKind.SIDE && (spawn?.depth ?? 0) < LIMITS.spawnDepth;
  const isChosen = (name: string): boolean =>
    selection?.tools?.names.some((chosen) => namesTool(chosen, name)) ?? true;
  const builtIn = BUILT_IN_TOOLS.map(({ definition: { name }, readOnly }) => ({ name, readOnly }));
  const names = [...builtIn, ...mcpTools]
    // The agents of a session that may only look are read-only too.
    .filter(({ name, readOnly }) => readOnly || name === 'task' || !mayOnlyLook(session))
    .map(({ name }) => name);
  const allowed = names.filter((name) => isChosen(name) && (maySpawn || name !== 'task'));
  // `code` needn't be chosen by name, since a script can call only the tools that are allowed anyway.
  const hasCode =
    (codemode === Codemode.ON || codemode === Codemode.ONLY) && (allowed.length > 0 || isChosen('code'));
  const extra = [...(hasCode ? [CODE.definition] : []), ...residentTools(session)];
  return { names: [...allowed, ...extra.map(({ name }) => name)] };
}

function residentTools({ resident }: Session): ToolDefinition[] {
  return resident ? RESIDENT_TOOLS.map(({ definition }) => definition) : [];
}

/** A cache: every request of a session has the same MCP tools, and their schemas can be large. */
const mcpDefinitions = new WeakMap<McpTool, ToolDefinition>();

/** In a fixed order and wording, so that requests begin with the same bytes. */
export function toolDefinitions(session: Session, equipment: Equipment): ToolDefinition[] {
  return [...chosenTools(session, equipment), ...residentTools(session)];
}

function chosenTools(session: Session, equipment: Equipment): ToolDefinition[] {
  const names = new Set(allowedTools(session, equipment).names);
  const builtIn = BUILT_IN_TOOLS.map(({ definition }) => definition).filter(({ name }) => names.has(name));
  const mcpTools = equipment.mcpTools.filter(({ name }) => names.has(name));
  if (!names.has(CODE.definition.name)) return [...builtIn, ...mcpTools.map(definitionOf)];
  if (equipment.codemode === Codemode.ONLY) return [codeAsOnlyTool(builtIn, mcpTools)];
  return [...builtIn, CODE.definition, ...mcpTools.map(definitionOf)];
}

export function definitionOf(tool: McpTool): ToolDefinition {
  const { name, description } = tool;
  const definition = mcpDefinitions.get(tool) ?? {
    name,
    description,
    parameters: JSON.parse(tool.parameters) as Record<string, unknown>,
  };
  mcpDefinitions.set(tool, definition);
  return definition;
}

/** A cost limit would never be reached by a model that seems to cost nothing. */
export function checkPriced({ id, hasPrices }: Model): void {
  if (hasPrices) return;
  throw new CoppiceError(
    ProblemCode.COST_LIMIT,
    `The run has a cost limit, but the prices of ${id} are unknown. Set its \`prices\` in config.yml, or drop the limit.`,
  );
}

/** A cache of each definition's size, since every request has the same definitions. */
const tokensByTool = new WeakMap<object, number>();

/** The summary that must come before this request, if it nears the model's window. */
export function summaryDue(
  request: ReplyRequest,
  model: Model,
  settings: Config['compaction'],
): SummaryOrder | undefined {
  if (!settings.enabled) return undefined;
  // Past this, every request would be billed at the rate for long contexts.
  const contextWindow = model.basePriceWindow;
  const { thresholdTokens } = compactionBudget(contextWindow, settings);
  const fixedTokens = fixedTokensOf(request);
  if (fixedTokens >= thresholdTokens) {
    throw new CoppiceError(
      ProblemCode.MODEL_CONTEXT_OVERFLOW,
      `The instructions and tools alone take about ${fixedTokens} tokens, and ${model.id} has a window of ` +
        `${contextWindow}. No summary can help: choose a larger model, or fewer tools, or shorten ` +
        'AGENTS.md and the memory files and reload the session.',
    );
  }
  if (contextTokensBound(request.context, fixedTokens) <= thresholdTokens) return undefined;
  const tokens = tokensOf(request, model);
  if (tokens <= thresholdTokens) return undefined;
  const cause = `The request takes about ${tokens} tokens, and ${model.id} has a window of ${contextWindow}.`;
  return SummaryOrder.create({ reason: SummaryReason.THRESHOLD, tokens, contextWindow, cause });
}

/** The pruning that makes a summary needless for now, if there is one. */
export function pruningInstead(
  due: SummaryOrder,
  { context, withoutReasoning }: ReplyRequest,
  { id, contextWindow }: Model,
  settings: Config['compaction'],
): Pruning | undefined {
  const budget = compactionBudget(due.contextWindow, settings);
  return choosePruning(context, due.tokens, budget, { model: id, contextWindow, withoutReasoning });
}

/** The summary to begin now, if this request nears the threshold and a pruning is unlikely to do instead. */
export function summaryAheadDue(
  request: ReplyRequest,
  model: Model,
  settings: Config['compaction'],
  mayPrune: boolean,
): Omit<SummaryAhead, 'sessionId' | 'runId' | 'leafId'> | undefined {
  const { context, withoutReasoning } = request;
  const contextWindow = model.basePriceWindow;
  const budget = compactionBudget(contextWindow, settings);
  if (contextTokensBound(context, fixedTokensOf(request)) < AHEAD_FROM_SHARE * budget.thresholdTokens)
    return undefined;
  const tokens = tokensOf(request, model);
  const firstKeptId = chooseCutAhead(context, tokens, budget);
  if (!firstKeptId) return undefined;
  // A pruning must free a third at the threshold. One that frees a quarter now will probably do that by then.
  const hopeful = { ...budget, afterPruningTokens: (tokens * 3) / 4 };
  const target = { model: model.id, contextWindow: model.contextWindow, withoutReasoning };
  if (mayPrune && choosePruning(context, tokens, hopeful, target)) return undefined;
  return { firstKeptId, contextWindow };
}

/** The provider knows better than our figures: its window is smaller than this request. */
export function summaryAfterOverflow(
  request: ReplyRequest,
  model: Model,
  { message }: Problem,
): SummaryOrder {
  const tokens = tokensOf(request, model);
  const contextWindow = Math.min(model.contextWindow, tokens);
  return SummaryOrder.create({ reason: SummaryReason.OVERFLOW, tokens, contextWindow, cause: message });
}

function tokensOf(request: ReplyRequest, { id, contextWindow }: Model): number {
  const { context, withoutReasoning } = request;
  return requestTokens(context, fixedTokensOf(request), { model: id, contextWindow, withoutReasoning });
}

function fixedTokensOf({ instructions, tools }: ReplyRequest): number {
  return tools.reduce((sum, tool) => sum + tokensOfTool(tool), estimateTokens(instructions));
}

export function tokensOfTool(tool: object): number {
  const tokens = tokensByTool.get(tool) ?? estimateTokens(JSON.stringify(tool));
  tokensByTool.set(tool, tokens);
  return tokens;
}
