import { BUILT_IN_PROVIDERS, DEMO_MODEL, providerNames, splitModelName } from '@coppice/profile';
import { CoppiceError, hasProblem, ProblemCode, splitEffort } from '@coppice/protocol';
import { demoModel } from './demo/demo-model';
import { findEndpoint, findKey } from './endpoint';
import type { Model, ModelAccess } from './model-contract';
import { createProviderModel } from './provider-model';

/** In order of preference. */
export const USUAL_MODELS: ReadonlyMap<string, string> = new Map([
  ['anthropic', 'claude-sonnet-5-5'],
  ['openai', 'gpt-6.1-sol'],
  ['google', 'gemini-3.8-flash'],
  ['openrouter', 'anthropic/claude-sonnet-5.5'],
]);

/** The config's model, with its effort if it has one; else that of the first provider that is ready to use. */
export function defaultModel(access: ModelAccess): string {
  const { config } = access.profile;
  if (config.model) return config.model;
  for (const [provider, { apiKeyEnv, models }] of Object.entries(config.providers)) {
    const [first] = Object.keys(models);
    const isReady = !apiKeyEnv || findKey(provider, access);
    if (first && isReady && !USUAL_MODELS.has(provider)) return `${provider}/${first}`;
  }
  for (const [provider, model] of USUAL_MODELS) {
    if (findKey(provider, access)) return `${provider}/${model}`;
  }
  const variables = [...BUILT_IN_PROVIDERS.values()].flatMap(({ keyVariables }) => keyVariables.slice(0, 1));
  throw new CoppiceError(
    ProblemCode.NO_MODEL,
    `No model is chosen, and no provider has an API key. Set one of ${variables.join(', ')}; run \`coppice login\`; ` +
      `or choose a local model, as in \`--model ollama/NAME\`. To look around without one, use \`--model ${DEMO_MODEL}\`.`,
  );
}

/** One model, or those of a virtual model that have a key, in order. */
export function resolveModels(nameWithEffort: string, access: ModelAccess): Model[] {
  const { model: name } = splitEffort(nameWithEffort);
  if (name === DEMO_MODEL) return [demoModel];
  const { virtualModels } = access.profile.config;
  const members = Object.hasOwn(virtualModels, name) ? virtualModels[name] : undefined;
  if (!members) return [resolveRealModel(name, access)];

  const reasons = new Set<string>();
  const models = members.flatMap((member) => {
    try {
      return resolveRealModel(member, access);
    } catch (error) {
      if (!hasProblem(error, ProblemCode.MODEL_AUTH)) throw error;
      reasons.add(error.message);
      return [];
    }
  });
  if (models.length > 0) return models;
  throw new CoppiceError(
    ProblemCode.MODEL_AUTH,
    `No model of "${name}" can be used. ${[...reasons].join(' ')}`,
  );
}

function resolveRealModel(name: string, access: ModelAccess): Model {
  const { config } = access.profile;
  const providers = providerNames(config);
  const { provider = '', model = '' } = splitModelName(name) ?? {};
  if (providers.includes(provider)) return createProviderModel(findEndpoint(provider, access), model, access);
  throw new CoppiceError(
    ProblemCode.MODEL_UNKNOWN,
    `Unknown model ${JSON.stringify(name.slice(0, 200))}. Write it as provider/model, where the provider is one of: ` +
      `${providers.join(', ')}. Or use one of: ${[...Object.keys(config.virtualModels), DEMO_MODEL].join(', ')}.`,
  );
}
