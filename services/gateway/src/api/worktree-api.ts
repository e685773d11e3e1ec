import { randomUUID } from 'node:crypto';
import {
  CoppiceError,
  type Landing,
  ProblemCode,
  Queue,
  required,
  SubmitInputRequest,
  WorktreeAction,
  WorktreeOrder,
  WorktreeServiceDefinition,
} from '@coppice/protocol';
import { noWorktreeError } from '@coppice/thread';
import type { Call } from '../gateway';
import { startAttempts } from '../sessions/attempts';
import { sendPrompt } from '../sessions/environment';
import { readSession } from '../sessions/prepare';
import { hostScope } from '../sessions/worktrees';
import { waitForCompletion } from '../watch/wait-for-completion';
import { publicApi } from './bind-public';
import { useHost } from '../sessions/hosts';

export const worktreeApi = publicApi(WorktreeServiceDefinition, {
  startAttempts: async (call, request) => ({ attempts: await startAttempts(call, request) }),

  async previewLanding(call, { sessionId, undo }) {
    const session = await readSession(call, sessionId);
    if (!session.worktree) throw noWorktreeError();
    if (session.activeRun)
      throw new CoppiceError(
        ProblemCode.CONFLICT,
        'The session is busy. Wait for its run to end, or abort it, before you land it.',
      );
    const request = { project: hostScope(call, session), order: { action: landingAction(undo) } };
    return useHost(call, session.host).actOnWorktree(request, { signal: call.signal });
  },

  async land(call, request) {
    const landing = await runWorktreeOrder(call, request, { action: landingAction(request.undo) });
    return { landing, session: await readSession(call, request.sessionId) };
  },

  async discardWorktree(call, request) {
    await runWorktreeOrder(call, request, { action: WorktreeAction.DISCARD, force: request.force });
    return { session: await readSession(call, request.sessionId) };
  },

  async resolveConflicts(call, { sessionId, runId: given, environment }) {
    const runId = given || randomUUID();
    const { conflicts } = await runWorktreeOrder(
      call,
      { sessionId, runId },
      { action: WorktreeAction.MERGE_SOURCE },
    );
    if (conflicts.length === 0) return { conflicts, status: undefined };
    const message = { text: resolvePrompt(conflicts) };
    const input = SubmitInputRequest.create({
      sessionId,
      submissionId: runId,
      queue: Queue.FOLLOW_UP,
      message,
      environment,
    });
    return {
      conflicts,
      ...(await sendPrompt(call, input, (each) => call.inputs.submitInput(each, call.asCaller))),
    };
  },
});

function landingAction(undo: boolean): WorktreeAction {
  return undo ? WorktreeAction.UNDO_LANDING : WorktreeAction.LAND;
}

async function runWorktreeOrder(
  call: Call,
  { sessionId, runId }: { sessionId: string; runId: string },
  order: Partial<WorktreeOrder>,
): Promise<Landing> {
  // The run can't be stopped, so it mustn't begin only to wait for a host that is offline.
  const { host } = await readSession(call, sessionId);
  await useHost(call, host).getHostStatus({}, { signal: call.signal });
  const request = { sessionId, runId: runId || randomUUID(), order: WorktreeOrder.create(order) };
  const { run, session } = await call.store.orderWorktree(request, call.asCaller);
  const { worktree } = await waitForCompletion(
    call,
    required(run, 'the run'),
    required(session, 'the session').cursor,
  );
  return required(worktree?.landing, 'the landing');
}

function resolvePrompt(conflicts: readonly string[]): string {
  return [
    'My checkout has changed since you began, and is now merged into your worktree. These files conflict:',
    conflicts.map((path) => `- ${path}`).join('\n'),
    'Where both sides changed the same lines, the file has conflict markers, with your version first. Where one side ' +
      "deleted a file or it isn't text, one version is in place. Resolve each so that the intent of both sides is " +
      "kept, remove the markers, and check the result. Don't commit.",
  ].join('\n\n');
}
