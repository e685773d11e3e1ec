import { randomUUID } from 'node:crypto';
import { usableModels } from '@coppice/bus';
import { CoppiceError, type ModelChoice, ProblemCode } from '@coppice/protocol';
import type { Call } from '../gateway';
import { takeEnvironment } from './environment';

const TIMEOUT_MS = 3000;

/** What a new session of this caller could use. */
export async function askForModels(
  call: Call,
  profile: string,
  environment: Record<string, string>,
): Promise<ModelChoice[]> {
  const { sessionId: environmentId } = takeEnvironment(call, { sessionId: randomUUID(), environment });
  const reply = await call.bus
    .ask(usableModels, { profile, environmentId }, TIMEOUT_MS)
    .finally(() => call.environments.forget(environmentId));
  if (!reply)
    throw new CoppiceError(
      ProblemCode.UNAVAILABLE,
      'No turn-runner answered, and only they know the models.',
    );
  if (reply.problem) throw CoppiceError.from(reply.problem);
  return reply.models;
}
