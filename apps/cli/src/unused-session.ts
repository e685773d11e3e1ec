import type { Session } from '@coppice/protocol';

/** An editor makes a session whenever a thread is opened, and many never get a message. */
export function isUnused({ title, counts, pendingInputs }: Session): boolean {
  return title === '' && !counts?.userMessages && pendingInputs === 0;
}
