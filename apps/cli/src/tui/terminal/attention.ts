import { type Run, RunState } from '@coppice/protocol';
import { hasEnded } from '@coppice/thread';

/** After this long, its user has likely turned to something else. */
const LONG_RUN_MS = 10_000;

/** Why a run's change is worth a notification, if it is. */
export function attentionFor(run: Run, knownQuestionId: string | undefined): string | undefined {
  const { question } = run;
  if (question && question.id !== knownQuestionId)
    return question.kind?.$case === 'approval' ? 'an approval is needed' : 'the agent has a question';
  if (!hasEnded(run) || run.stopRequested) return undefined;
  if (run.state === RunState.COMPLETED && run.planId) return 'a plan is ready';
  if (Number(run.endedAt) - Number(run.startedAt) < LONG_RUN_MS) return undefined;
  return run.state === RunState.COMPLETED ? 'the turn has ended' : 'the turn failed';
}
