import {
  defaultModel,
  type Model,
  type ModelAccess,
  type ResolveOptions,
  resolveModels,
} from '@coppice/models';
import { type Entry, hasProblem, ProblemCode } from '@coppice/protocol';
import { latestReplyIn } from '@coppice/thread';

export interface ModelChoice {
  /** The model name to store in the session's selection. */
  readonly name: string;
  readonly models: readonly Model[];
}

export async function chooseModels(
  selected: string,
  context: readonly Entry[],
  access: ModelAccess,
  options?: ResolveOptions,
): Promise<ModelChoice> {
  const name = selected || (await defaultModel(access));
  try {
    return { name, models: await resolveModels(name, access, options) };
  } catch (error) {
    const isGoneVirtualModel = hasProblem(error, ProblemCode.MODEL_UNKNOWN) && !name.includes('/');
    const fallback = isGoneVirtualModel ? latestReplyIn(context)?.model : undefined;
    if (!fallback) throw error;
    return { name: fallback, models: await resolveModels(fallback, access, options) };
  }
}
