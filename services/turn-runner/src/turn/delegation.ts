// Checks what a call of `task` asks for, and makes the agent's worktree. The store then spawns it.
import type { Access, Execution } from '@coppice/execution';
import { listModels } from '@coppice/models';
import { DEMO_MODEL, roleName, Roles } from '@coppice/profile';
import {
  type AgentSettings,
  type AgentTask,
  CoppiceError,
  type Delegation,
  describeError,
  hasProblem,
  type ModelChoice,
  type Placement,
  ProblemCode,
  splitEffort,
  type ToolCall,
  ToolResult,
  ToolStatus,
} from '@coppice/protocol';
import { agentSessionId, oneLine } from '@coppice/thread';
import { callScope, type Runner } from '../runner';
import { mayOnlyLook } from './request';

const MAX_LISTED_MODELS = 20;
const REFUSALS = [
  ProblemCode.INVALID_ARGUMENT,
  ProblemCode.BAD_CONFIG,
  ProblemCode.WORKTREE_REFUSED,
  ProblemCode.CONFLICT,
];

/** A result if the agent can't have the model, the role or the worktree that was asked for. */
export async function taskOf(
  runner: Runner,
  execution: Execution,
  access: Access,
  { id: callId }: ToolCall,
  wanted: Delegation,
): Promise<AgentTask | ToolResult> {
  const { prompt, title } = wanted;
  try {
    const settings: AgentSettings = {
      title,
      ...(await modelOf(wanted.model, execution, access)),
      ...(await roleOf(wanted.role, runner, execution)),
      readOnly: wanted.readOnly || mayOnlyLook(execution.session),
    };
    // A worktree makes a branch and runs its set-up, and an agent that only looks has no use for one.
    const placement =
      wanted.inWorktree && !settings.readOnly
        ? await startWorktree(runner, execution, access, callId, title || prompt)
        : undefined;
    return { callId, prompt, placement, settings };
  } catch (error) {
    if (!hasProblem(error, ...REFUSALS)) throw error;
    return ToolResult.create({ callId, status: ToolStatus.ERROR, text: describeError(error) });
  }
}

/** Only a model that is known and ready, since a provider would refuse a made-up name only once the agent has begun. */
async function modelOf(
  written: string,
  { session, run }: Execution,
  access: Access,
): Promise<Pick<AgentSettings, 'model' | 'effort'>> {
  const { model, effort = '' } = splitEffort(written);
  if (model === '' || model === session.selection?.model) return { model: '', effort };
  const isUsable = ({ name, ready, prices }: ModelChoice): boolean =>
    ready && name !== DEMO_MODEL && (run.maxCostUsd === 0 || prices !== undefined);
  const similar = (await listModels(access, model)).filter(isUsable).map(({ name }) => name);
  const found = similar.find((name) => name.toLowerCase() === model.toLowerCase());
  if (found) return { model: found, effort };

  const offered = (await listModels(access)).filter(isUsable).map(({ name }) => name);
  const names = new Set([session.selection?.model, ...similar.slice(0, MAX_LISTED_MODELS / 2), ...offered]);
  const priced = run.maxCostUsd > 0 ? ' The run has a cost limit, so the model needs known prices.' : '';
  throw new CoppiceError(
    ProblemCode.INVALID_ARGUMENT,
    `The model ${JSON.stringify(oneLine(model, 200))} can't be used.${priced} Leave it out, or use one of: ` +
      `${[...names].filter(Boolean).slice(0, MAX_LISTED_MODELS).join(', ')}.`,
  );
}

async function roleOf(
  written: string,
  { home }: Runner,
  { session }: Execution,
): Promise<Pick<AgentSettings, 'role' | 'roleInstructions'>> {
  const role = roleName(written);
  if (role === '' || role === session.role) return { role: '', roleInstructions: '' };
  const roles = await Roles.of(home, session.profile);
  if (roles.names.includes(role)) return { role, roleInstructions: await roles.instructionsOf(role) };
  throw new CoppiceError(
    ProblemCode.INVALID_ARGUMENT,
    `There is no role ${JSON.stringify(oneLine(role, 200))}. Leave it out, or use one of: ${roles.names.join(', ')}.`,
  );
}

async function startWorktree(
  runner: Runner,
  { session, run, interruptions }: Execution,
  access: Access,
  callId: string,
  title: string,
): Promise<Placement | undefined> {
  const { project, deny } = callScope(runner, access, session);
  const worktrees = [{ id: agentSessionId(run, callId), title: title.slice(0, 200) }];
  const options = { signal: interruptions.workSignal };
  return (await runner.host.startWorktrees({ project, deny, worktrees }, options)).placements[0];
}
