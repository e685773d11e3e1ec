import type { Run } from '@coppice/protocol';
import { link } from '../gateway/link';
import { attempt } from '../ui/notice';

/** Waiting inputs stay in the queue, held. */
export function stopRun({ sessionId, id: runId }: Run): void {
  attempt(link.call(({ runs }) => runs.abortRun({ sessionId, runId })));
}
