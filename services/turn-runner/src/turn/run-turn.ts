import { CoppiceError, hasProblem, ProblemCode, toProblem } from '@coppice/protocol';
import type { Execution } from '../execution/execution';
import { checkDirectory } from '../session/directory';
import { ModelSteps } from './model-steps';
import { workOnCalls } from './work-on-calls';

/**
 * Takes a run from wherever it stands to its end, or to where it needs no runner. Each move is chosen from the
 * last commit alone, so a fresh run, an answered one and one taken over all go the same way.
 */
export async function runTurn(execution: Execution): Promise<void> {
  const modelSteps = new ModelSteps(execution);
  try {
    const { id, cwd } = execution.session;
    await checkDirectory(
      cwd,
      ` If it has moved, run \`coppice session move ${id} DIR\`, then continue the session.`,
    );
    while (execution.holdsRun) {
      if (execution.interruptions.isInterrupted) await handOver(execution);
      else if (execution.openCalls.length > 0) await workOnCalls(execution);
      else await modelSteps.take();
    }
  } catch (error) {
    if (hasProblem(error, ProblemCode.LEASE_LOST) || execution.interruptions.storeSignal.aborted) throw error;
    if (!(error instanceof CoppiceError))
      execution.runner.log.error({ err: error }, 'A run failed unexpectedly');
    await execution.commit([], { $case: 'fail', fail: toProblem(error) });
  }
}

/** If the run was stopped, the store ends it instead. */
function handOver(execution: Execution): Promise<void> {
  return execution.commit([], { $case: 'handOver', handOver: true });
}
