import { rewind } from '@coppice/bus';
import {
  CoppiceError,
  ProblemCode,
  type RewindRequest,
  type RewindResponse,
  RewindServiceDefinition,
} from '@coppice/protocol';
import type { Call } from '../gateway';
import { readSession } from '../sessions/read-session';
import { publicApi } from './bind-public';

const REWIND_TIMEOUT_MS = 120_000;

export const rewindApi = publicApi(RewindServiceDefinition, { rewind: rewindSession });

/** Only runners have the files. They act for nobody in particular, so the caller's right is checked by planning first. */
async function rewindSession(call: Call, request: RewindRequest): Promise<RewindResponse> {
  const { sessionId, entryId, keepSummary } = request;
  const { message } = await call.store.planRewind({ sessionId, entryId, keepSummary }, call.asCaller);
  const reply = await call.bus.ask(rewind, request, REWIND_TIMEOUT_MS);
  if (!reply)
    throw new CoppiceError(
      ProblemCode.UNAVAILABLE,
      'No turn-runner answered. It is safe to ask for the rewind again.',
    );
  if (reply.problem) throw CoppiceError.from(reply.problem);
  return {
    session: await readSession(call, sessionId),
    message,
    files: reply.files,
    undoEntryId: reply.undoEntryId,
  };
}
