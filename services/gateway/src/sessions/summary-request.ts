import { randomUUID } from 'node:crypto';
import type { CompactSessionRequest } from '@coppice/protocol';
import type { Call } from '../gateway';
import { checkBytes } from '../validation/invalid';
import { takeEnvironment } from './environment';

const MAX_FOCUS_BYTES = 4096;

/** For a request that may begin a summary's run. */
export function prepareSummary<Request extends CompactSessionRequest>(call: Call, request: Request): Request {
  checkBytes('The focus', request.focus, MAX_FOCUS_BYTES);
  return takeEnvironment(call, {
    ...request,
    focus: request.focus.trim(),
    runId: request.runId || randomUUID(),
  });
}
