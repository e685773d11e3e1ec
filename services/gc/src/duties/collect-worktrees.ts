import { describeError, hasProblem, ProblemCode } from '@coppice/protocol';
import type { Duty } from './duty';

const MINUTES_A_DAY = 24 * 60;

/** The host removes a worktree's folder only once its work is on its branch. */
export const collectWorktrees: Duty = async ({ request, readSettings, host, home, signal }) => {
  try {
    const { worktreeAfterDays } = await readSettings();
    const unusedDays = Math.max(worktreeAfterDays, request.writeGraceMinutes / MINUTES_A_DAY);
    return {
      worktrees: (await host.collectWorktrees({ home, unusedDays, apply: request.apply }, { signal })).report,
    };
  } catch (error) {
    if (!hasProblem(error, ProblemCode.HOST_OFFLINE, ProblemCode.BAD_CONFIG)) throw error;
    return { worktrees: { removed: [], kept: [`No worktree was looked at. ${describeError(error)}`] } };
  }
};
