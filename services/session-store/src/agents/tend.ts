import { isDeepStrictEqual } from 'node:util';
import {
  type AwaitedTask,
  type InputStatus,
  LIMITS,
  type Question,
  RunState,
  ToolResult,
  ToolStatus,
} from '@coppice/protocol';
import { addUsage, hasEnded, keepEnds } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import { readFileTrails } from '../entries/file-trails';
import { appendResult } from '../runs/calls';
import { settleStop } from '../runs/end';
import { putRun } from '../runs/rows';
import { costLimitOf, countUsage } from '../runs/spend';
import type { Store } from '../store';
import { visitAgent } from './visit';

/**
 * Brings a waiting run into line with its agents: their cost, their questions and their results. It works from
 * how things stand and not from what just happened, so it is safe to repeat, and repeating it repairs a crash.
 */
export async function tendAgents(store: Store, sessionId: string): Promise<void> {
  const hasSpentAll = await changeSession(store, sessionId, async (change) => {
    const before = change.session.activeRun;
    if (!before?.agents.length) return false;
    await catchUp(store, change);
    const after = change.session.activeRun;
    return after !== undefined && !costLimitOf(before) && costLimitOf(after) !== undefined;
  });
  if (hasSpentAll) await tendAgents(store, sessionId);
}

async function catchUp(store: Store, change: SessionChange): Promise<void> {
  const { session, progress } = change;
  const statuses = await Promise.all(progress.tasks.map((task) => visitAgent(store, session, task)));
  const tasks: AwaitedTask[] = [];
  let question: Question | undefined;
  for (const [index, task] of progress.tasks.entries()) {
    const status = statuses[index];
    const { usage: counted = task.counted, question: asked } = status?.run ?? {};
    if (!isDeepStrictEqual(counted, task.counted)) countUsage(change, addUsage(counted, task.counted, -1));
    if (!status?.run || hasEnded(status.run)) {
      const trails = status ? await readFileTrails(store.sql, task.sessionId, 0) : [];
      const fileChanges = trails.flatMap((trail) => trail.change ?? []);
      appendResult(change, { ...resultOf(task, status), fileChanges });
      continue;
    }
    tasks.push({ ...task, counted });
    // One that is being asked stays, so that nobody's prompt changes under their hands.
    if (asked && (!question || asked.id === change.run.question?.id))
      question = { ...asked, callId: task.callId, agentSessionId: task.sessionId };
  }
  if (change.run.stopRequested) question = undefined;
  if (change.isEmpty && question?.id === change.run.question?.id) return;

  change.updateProgress({ tasks, lostExecutions: 0 });
  const agents = tasks.map(({ callId, sessionId }) => ({ callId, sessionId }));
  if (tasks.length === 0 && change.run.stopRequested) await settleStop(change);
  else
    putRun(change, {
      ...change.run,
      agents,
      question,
      state: tasks.length > 0 ? RunState.WAITING : RunState.QUEUED,
    });
}

function resultOf({ callId, sessionId }: AwaitedTask, status: InputStatus | undefined): ToolResult {
  const result = (outcome: ToolStatus, text: string): ToolResult =>
    ToolResult.create({
      callId,
      status: outcome,
      agentSessionId: sessionId,
      text: keepEnds(text, LIMITS.toolOutputBytes),
    });
  if (!status?.run) return result(ToolStatus.ERROR, "The agent's session was deleted.");
  const { run, answer } = status;
  if (run.state === RunState.COMPLETED) return result(ToolStatus.OK, answer);
  const lastWords = answer && `\nIts last reply:\n${answer}`;
  const text = `The agent didn't finish, and may have done part of the task. ${run.problem?.message}${lastWords}`;
  return result(run.stopRequested ? ToolStatus.STOPPED : ToolStatus.ERROR, text);
}
