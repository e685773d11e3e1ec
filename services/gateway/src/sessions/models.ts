import { usableModels } from '@coppice/bus';
import type { ModelChoice } from '@coppice/protocol';
import type { Call } from '../gateway';
import { askAnyRunner } from './ask-any-runner';

const TIMEOUT_MS = 3000;

/** What a new session of this caller could use. */
export async function askForModels(
  call: Call,
  profile: string,
  environment: Record<string, string>,
): Promise<ModelChoice[]> {
  const { models } = await askAnyRunner(call, environment, 'the models', (environmentId) =>
    call.bus.ask(usableModels, { profile, environmentId }, TIMEOUT_MS),
  );
  return models;
}
