// Carries out a run that lands, merges, discards or checks a worktree. A repeat after a crash is harmless.
import { accessFor, type Execution } from '@coppice/execution';
import { Note, required, ToolStatus, WorktreeAction, WorktreeResult } from '@coppice/protocol';
import { CHECK_NOTE_SOURCE } from '@coppice/thread';
import { projectScope, type Runner } from './runner';
import { openWorktree } from './turn/files';
import { runUsersCommand } from './turn/users-command';

export function beginWorktreeOrder(runner: Runner, execution: Execution): Promise<() => Promise<void>> {
  const isCheck = execution.run.worktree?.action === WorktreeAction.CHECK;
  return Promise.resolve(() => (isCheck ? check : act)(runner, execution));
}

async function act(runner: Runner, execution: Execution): Promise<void> {
  const { session, run, interruptions } = execution;
  const options = { signal: interruptions.leaveSignal };
  if (run.worktree?.action === WorktreeAction.DISCARD)
    await runner.host.endSessionWork({ sessionId: session.id }, options);
  const project = projectScope(runner, await accessFor(runner, session), session);
  const { landing } = await runner.host.actOnWorktree(
    { project, order: run.worktree, actionId: run.id },
    options,
  );
  await execution.commit([], {
    $case: 'finishWorktreeOrder',
    finishWorktreeOrder: WorktreeResult.create({ landing }),
  });
}

async function check(runner: Runner, execution: Execution): Promise<void> {
  await openWorktree(runner, execution);
  if (!execution.holdsRun) return;
  const command = required(execution.session.attempt, 'the attempt').check;
  const access = await accessFor(runner, execution.session);
  const { status, text, fileChanges } = await runUsersCommand(runner, execution, access, {
    command,
    mayConnect: false,
  });
  const checkPassed = status === ToolStatus.OK;
  const note = Note.create({
    source: CHECK_NOTE_SOURCE,
    text: `The check \`${command}\` ${checkPassed ? 'passed' : 'failed'}.\n${text}`.trimEnd(),
    // The model can then be told to mend it.
    outsideContext: checkPassed,
    fileChanges,
  });
  await execution.commit([{ $case: 'note', note }], {
    $case: 'finishWorktreeOrder',
    finishWorktreeOrder: WorktreeResult.create({ checkPassed }),
  });
}
