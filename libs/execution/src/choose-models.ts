import { defaultModel, type Model, type ModelAccess, resolveModels } from '@coppice/models';
import { type Entry, hasProblem, ProblemCode } from '@coppice/protocol';

export interface ModelChoice {
  /** What the session's selection should say. */
  readonly name: string;
  readonly models: readonly Model[];
}

export function chooseModels(selected: string, context: readonly Entry[], access: ModelAccess): ModelChoice {
  const name = selected || defaultModel(access);
  try {
    return { name, models: resolveModels(name, access) };
  } catch (error) {
    const isGoneVirtualModel = hasProblem(error, ProblemCode.MODEL_UNKNOWN) && !name.includes('/');
    const fallback = isGoneVirtualModel ? modelOfLastReply(context) : undefined;
    if (!fallback) throw error;
    return { name: fallback, models: resolveModels(fallback, access) };
  }
}

function modelOfLastReply(context: readonly Entry[]): string | undefined {
  const kind = context.findLast((entry) => entry.body?.kind?.$case === 'assistantMessage')?.body?.kind;
  return kind?.$case === 'assistantMessage' ? kind.assistantMessage.model : undefined;
}
