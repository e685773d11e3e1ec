import { enumName, RunState, StopReason, ToolStatus } from '@coppice/protocol';
import { replyText } from '@coppice/thread';
import { predictionAfter } from '../busy-model';
import { entriesIn, runsIn, type SessionHistory } from '../history';
import type { Finding } from './finding';

/** A summary is applied only while it is on order, and once. A run doesn't get past its order without it. */
export function* checkSummaries({ stored, operations }: SessionHistory): Iterable<Finding> {
  let order: { applied: number } | undefined;
  for (const { change } of stored) {
    if (change?.$case === 'entry' && change.entry.body?.kind?.$case === 'compaction') {
      if (!order || ++order.applied > 1)
        yield ['summary not applied once', `entry ${change.entry.id} wasn't on order`];
    }
    if (change?.$case !== 'run') continue;
    const { id, summary, state, endedAt } = change.run;
    const isPast = !summary || endedAt !== undefined;
    if (order?.applied === 0 && isPast && (!endedAt || state === RunState.COMPLETED))
      yield ['summary not applied once', `${id} went on without its summary`];
    order = isPast ? undefined : (order ?? { applied: 0 });
  }
  for (const { runId } of operations) {
    if (runId && !runsIn(stored).some(({ id }) => id === runId))
      yield ['summary not applied once', `${runId} was acknowledged, and never stored`];
  }
}

/** A task's result is true to how its agent ended. */
export function* checkAgents({ stored, agents }: SessionHistory): Iterable<Finding> {
  for (const entry of entriesIn(stored)) {
    if (entry.$case !== 'toolResult' || entry.toolResult.toolName !== 'task') continue;
    const { callId, status, text } = entry.toolResult;
    const ofAgent = agents[callId]?.stored ?? [];
    const run = runsIn(ofAgent).at(-1);
    const answer = entriesIn(ofAgent).findLast((kind) => kind.$case === 'assistantMessage')?.assistantMessage;
    const isTrue =
      run?.state === RunState.COMPLETED
        ? status === ToolStatus.OK && answer && text === replyText(answer)
        : status !== ToolStatus.OK && (!run || status !== ToolStatus.NOT_RUN);
    if (!isTrue) {
      const truth = run ? enumName(RunState, run.state) : 'missing';
      yield [
        'result untrue',
        `the agent of ${callId} is ${truth}, and its result is ${enumName(ToolStatus, status)}: ${text}`,
      ];
    }
  }
}

/** A prediction is for the finished reply at the leaf that it names. */
export function* checkPredictions({ stored, operations }: SessionHistory): Iterable<Finding> {
  for (const { text, leafId } of operations.flatMap(({ prediction }) => prediction ?? [])) {
    const [leaf] = entriesIn(
      stored.filter(({ change }) => change?.$case === 'entry' && change.entry.id === leafId),
    );
    const reply = leaf?.$case === 'assistantMessage' ? leaf.assistantMessage : undefined;
    if (reply?.stopReason !== StopReason.FINISHED || text !== predictionAfter(replyText(reply)))
      yield ['prediction out of place', `"${text}" was given for entry ${leafId}`];
  }
}
