import { accessFor } from '@coppice/execution';
import { listModels } from '@coppice/models';
import { type ModelsQuery, type ModelsReply, toProblem } from '@coppice/protocol';
import type { Runner } from '../runner';

export async function offeredModels(
  runner: Runner,
  { profile, environmentId }: ModelsQuery,
): Promise<ModelsReply> {
  try {
    return {
      problem: undefined,
      models: listModels(await accessFor(runner, { id: environmentId, profile })),
    };
  } catch (error) {
    return { problem: toProblem(error), models: [] };
  }
}
