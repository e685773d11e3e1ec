import type { ForkOptions } from '@coppice/client/browser';
import type { Run } from '@coppice/protocol';
import { notRewoundLines } from '@coppice/thread';
import { navigate } from 'wouter/use-browser-location';
import { addToDraft } from '../composer/draft';
import { changeNow, handleOf } from '../gateway/link';
import { attempt, notifyLines } from '../ui/notice';

/** Waiting inputs stay in the queue, held. */
export function stopRun({ sessionId, id: runId }: Run): void {
  attempt(handleOf(sessionId).abort(runId));
}

/** Releases held inputs, or else takes up work that was cut short. With `retry`, that work comes first. */
export function continueWork(sessionId: string, { retry = false } = {}): void {
  attempt(changeNow(sessionId, (handle) => handle.continue({ retry })));
}

/** The requests that are on their way. Asking again meanwhile makes no second fork. */
const underWay = new Set<string>();

/** A fork before a user's message has that message in its composer. */
export async function forkAndOpen(
  sessionId: string,
  options: Pick<ForkOptions, 'scope' | 'worktree'> = {},
): Promise<void> {
  const key = JSON.stringify([sessionId, options]);
  if (underWay.has(key)) return;
  underWay.add(key);
  const { session, message, notRewound } = await changeNow(sessionId, ({ tree }) =>
    tree.fork(options),
  ).finally(() => underWay.delete(key));
  if (message) addToDraft(session.id, message);
  navigate(`/sessions/${session.id}`);
  notifyLines(notRewoundLines(notRewound));
}
