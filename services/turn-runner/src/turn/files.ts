// What a turn does with the session's files besides its calls: it opens the worktree, and at its end records what
// background commands changed and commits the worktree.
import { accessFor, type Execution, PROCEED } from '@coppice/execution';
import {
  CoppiceError,
  describeError,
  type EntryBody,
  type FileChange,
  type FindChangesRequest,
  hasProblem,
  Note,
  ProblemCode,
  ToolStatus,
} from '@coppice/protocol';
import { ALL_FILES, commitsWorktree, keepEnds, titleOf } from '@coppice/thread';
import { plural } from '@coppice/thread/words';
import { callScope, persistBlobs, projectScope, type Runner } from '../runner';
import { runUsersCommand } from './users-command';

const MAX_SETUP_OUTPUT_BYTES = 2000;

/** Checks the worktree out if it is new or has gone, and runs `worktree.setup` there. */
export async function openWorktree(runner: Runner, execution: Execution): Promise<void> {
  const { session, interruptions } = execution;
  const access = await accessFor(runner, session);
  const project = projectScope(runner, access, session);
  const options = { signal: interruptions.workSignal };
  const opened = await runner.host.openWorktree({ project }, options);
  const { setup } = runner.isHostPersonal ? opened : access.profile.config.worktree;
  if (!opened.needsSetup || !setup) return;
  const note = Note.create({
    source: 'worktree',
    text: `Setting the worktree up: ${setup}`,
    outsideContext: true,
  });
  // No entry may come between a reply and the results of its calls.
  if (execution.openCalls.length === 0) await execution.commit([{ $case: 'note', note }], PROCEED);
  if (!execution.holdsRun) return;
  // What the setup changes never lands, so the user's own edits there are committed before it.
  await runner.host.commitWorktree({ project, message: 'Work before the setup' }, options);
  const recordFailure = (): Promise<unknown> =>
    runner.host.openWorktree({ project, hasSetupFailed: true }, { signal: interruptions.leaveSignal });
  // An install needs its registry. But an agent's worktree may run what that agent's parent has just written.
  const result = await runUsersCommand(runner, execution, access, {
    command: setup,
    mayConnect: !session.spawn,
  }).catch(async (error: unknown) => {
    // The first error says why the turn ends, as after a stop.
    await recordFailure().catch(() => undefined);
    throw error;
  });
  if (result.status !== ToolStatus.OK) {
    await recordFailure();
    const message = `The worktree's setup, \`${setup}\`, failed. Mend it or \`worktree.setup\`, and continue the session.\n${keepEnds(result.text, MAX_SETUP_OUTPUT_BYTES)}`;
    throw new CoppiceError(ProblemCode.WORKTREE_REFUSED, message);
  }
  await runner.host.openWorktree({ project, isSetUp: true }, options);
}

/** Stores the versions of changes that no call's result has, and returns the changes. */
export async function findChanges(
  runner: Runner,
  execution: Execution,
  request: Partial<Pick<FindChangesRequest, 'take' | 'lostTicket'>>,
): Promise<FileChange[]> {
  const { session, interruptions } = execution;
  try {
    const scope = callScope(runner, await accessFor(runner, session), session);
    const { changes, blobs } = await runner.host.findChanges(
      { ...request, scope },
      { signal: interruptions.leaveSignal },
    );
    await persistBlobs(runner, execution, blobs);
    return changes;
  } catch (error) {
    if (!hasProblem(error, ProblemCode.DIRECTORY_MISSING, ProblemCode.BAD_CONFIG)) throw error;
    return [];
  }
}

/** Returns the entries that go with the final reply. A failure here mustn't cost that reply. */
export async function closeTurn(runner: Runner, execution: Execution): Promise<EntryBody['kind'][]> {
  const { session, run, jobs, context, interruptions } = execution;
  const hadJobs = [session.jobs, session.endedJobs, jobs?.started, jobs?.earlier].some(
    (list) => list?.length,
  );
  const fileChanges = hadJobs
    ? await findChanges(runner, execution, { take: true }).catch((error: unknown) => {
        if (interruptions.isInterruption(error)) throw error;
        return [];
      })
    : [];
  const prompt = context.find(({ runId, body }) => runId === run.id && body?.kind?.$case === 'userMessage')
    ?.body?.kind;
  const title = commitsWorktree(session) && prompt?.$case === 'userMessage' && titleOf(prompt.userMessage);
  if (run.steps > 0) await commitWorktree(runner, execution, title || session.title || 'Work');
  return fileChanges.length > 0 ? [{ $case: 'note', note: jobChangesNote(fileChanges) }] : [];
}

/** Brings the branch up to date, if the session has one. A failure is a warning. */
async function commitWorktree(runner: Runner, execution: Execution, message: string): Promise<void> {
  const { session, interruptions } = execution;
  if (!commitsWorktree(session)) return;
  try {
    const project = projectScope(runner, await accessFor(runner, session), session);
    await runner.host.commitWorktree({ project, message }, { signal: interruptions.leaveSignal });
  } catch (error) {
    if (interruptions.isInterruption(error)) throw error;
    execution.warn([`The latest changes aren't on ${session.worktree?.branch} yet. ${describeError(error)}`]);
  }
}

export function jobChangesNote(fileChanges: FileChange[]): Note {
  const count = fileChanges.some(({ path }) => path === ALL_FILES)
    ? 'Files may have'
    : plural(fileChanges.length, 'file');
  return Note.create({
    source: 'job',
    text: `${count} changed while a background command ran.`,
    outsideContext: true,
    fileChanges,
  });
}
