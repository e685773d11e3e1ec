import { DEMO_MODEL, splitModelName } from '@coppice/profile';
import { CoppiceError, hasProblem, ModelChoice, ProblemCode, splitEffort } from '@coppice/protocol';
import { findKey } from './endpoint';
import type { ModelAccess } from './model-contract';
import { defaultModel, resolveModels, USUAL_MODELS } from './resolve-models';

/** The models to offer a person. A session may name others too. */
export function listModels(access: ModelAccess): ModelChoice[] {
  const { providers, virtualModels } = access.profile.config;
  const defaultName = findDefault(access);
  const names = [
    ...(defaultName ? [defaultName] : []),
    ...Object.entries(providers).flatMap(([provider, { models }]) =>
      Object.keys(models).map((model) => `${provider}/${model}`),
    ),
    ...Object.entries(virtualModels).flat(2),
    ...[...USUAL_MODELS].filter(([provider]) => findKey(provider, access)).map((parts) => parts.join('/')),
    DEMO_MODEL,
  ];
  return [...new Set(names.map(plainName))].map((name) =>
    ModelChoice.create({
      name,
      isDefault: name === defaultName,
      members: Object.hasOwn(virtualModels, name) ? virtualModels[name] : [],
      ...readinessOf(name, access),
    }),
  );
}

function findDefault(access: ModelAccess): string | undefined {
  try {
    return plainName(defaultModel(access));
  } catch (error) {
    if (hasProblem(error, ProblemCode.NO_MODEL)) return undefined;
    throw error;
  }
}

/** Without an effort, and with the provider in lowercase. */
function plainName(written: string): string {
  const { model: name } = splitEffort(written);
  const parts = splitModelName(name);
  return parts ? `${parts.provider}/${parts.model}` : name;
}

function readinessOf(name: string, access: ModelAccess): Partial<ModelChoice> {
  try {
    return { ready: true, contextWindow: resolveModels(name, access)[0]?.contextWindow };
  } catch (error) {
    if (!(error instanceof CoppiceError)) throw error;
    const { provider = '', model = '' } = splitModelName(name) ?? {};
    const contextWindow = access.profile.config.providers[provider]?.models[model]?.contextWindow;
    return { problem: error.message, contextWindow };
  }
}
