import { type AgentTask, derivedId, LIMITS, type Run, RunState, ToolStatus, Usage } from '@coppice/protocol';
import type { SessionChange } from '../change/session-change';
import { approachModel } from '../runs/boundary';
import { closeCall, openCall } from '../runs/calls';
import { putRun } from '../runs/rows';

/** Records the tasks and lets the runner go. Their sessions are made next, under ids that come from the calls. */
export async function spawnAgents(
  change: SessionChange,
  wanted: readonly AgentTask[],
): Promise<Run | undefined> {
  const { spawnedAgents } = change.progress;
  const room = LIMITS.agentsPerRun - spawnedAgents;
  for (const { callId } of wanted.slice(room)) {
    const text = `This run has spawned ${LIMITS.agentsPerRun} agents, which is the limit. Do the rest yourself.`;
    closeCall(change, callId, ToolStatus.ERROR, text);
  }
  if (room === 0) return approachModel(change);

  const tasks = wanted.slice(0, room).map(({ callId, prompt }) => ({
    callId: openCall(change, callId).id,
    sessionId: derivedId('agent', change.session.id, change.run.id, String(change.run.replyEntryId), callId),
    prompt,
    counted: Usage.create(),
  }));
  change.updateProgress({ tasks, spawnedAgents: spawnedAgents + tasks.length });
  const agents = tasks.map(({ callId, sessionId }) => ({ callId, sessionId }));
  putRun(change, { ...change.run, state: RunState.WAITING, retry: undefined, runningCallId: '', agents });
  return undefined;
}
