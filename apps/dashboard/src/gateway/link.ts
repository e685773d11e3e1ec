import { linkFromBrowser } from '@coppice/client/browser';
import { hasProblem, ProblemCode } from '@coppice/protocol';
import { Cell } from '../state/cell';
import { checkSignIn, UNREACHABLE } from './sign-in';

const RECHECK_MS = 1000;

/** Why calls are waiting, while they are. */
export const outage = new Cell<string | undefined>(undefined);

export const link = linkFromBrowser(location.origin, {
  patienceMs: Infinity,
  findAgain: untilReachable,
  // With no cause, the gateway itself has said what it is missing.
  onLost: ({ cause, message }) => outage.set(cause ? UNREACHABLE : message),
  onBack: () => outage.set(undefined),
});

/** Over HTTP, since a browser delays each new WebSocket for longer the more of them have failed. */
async function untilReachable(): Promise<undefined> {
  for (;;) {
    try {
      await checkSignIn();
      return undefined;
    } catch (error) {
      if (!hasProblem(error, ProblemCode.UNAVAILABLE)) throw error;
      outage.set(error.message);
      await new Promise((resolve) => setTimeout(resolve, RECHECK_MS));
    }
  }
}
