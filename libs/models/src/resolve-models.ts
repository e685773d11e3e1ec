import { BUILT_IN_PROVIDERS, type Config, DEMO_MODEL, providerNames, splitModelName } from '@coppice/profile';
import { CoppiceError, hasProblem, ProblemCode, splitEffort } from '@coppice/protocol';
import { demoModel } from './demo/demo-model';
import type { Model, ModelAccess } from './model-contract';
import { createProviderModel } from './provider-model';
import { catalogueOf, findListed } from './providers/catalogue';
import { findCredential, isConnected } from './providers/credentials';
import { findEndpoint, hasAddress, sellerOf } from './providers/endpoint';
import { type DescribedModel, modelFacts } from './providers/model-facts';
import { OwnServer, type ServedModel, WindowTooSmallError } from './providers/own-server';

const MAIN_PROVIDERS = ['anthropic', 'openai', 'google', 'openrouter'];

export interface ResolveOptions {
  /** A request follows, so a local server may take its time to load the model, until this aborts. */
  readonly load?: AbortSignal;
  /** Which of a virtual model's usable members gets that request. */
  readonly memberIndex?: number;
}

/** The config's model, with its effort if it has one; else that of the first provider that is ready to use. */
export async function defaultModel(access: ModelAccess): Promise<string> {
  const { config } = access.profile;
  if (config.model) return config.model;
  const own = Object.entries(config.providers).filter(([provider]) => isOwnProvider(provider, config));
  for (const [provider, { apiKeyEnv, models }] of own) {
    const [first] = Object.keys(models);
    if (first && (!apiKeyEnv || (await findCredential(provider, access)))) return `${provider}/${first}`;
  }
  let withoutAddress: string | undefined;
  for (const [provider, { defaultModel: model }] of BUILT_IN_PROVIDERS) {
    if (!model || !(await isConnected(provider, access))) continue;
    if (hasAddress(provider, access)) return `${provider}/${model}`;
    withoutAddress ??= `${provider}/${model}`;
  }
  // Using it says what is missing.
  if (withoutAddress) return withoutAddress;
  for (const [provider] of own) {
    const [first] = await servedModels(provider, access);
    if (first) return `${provider}/${first.name}`;
  }
  const [silent] = own.find(([, { baseUrl, apiKeyEnv }]) => baseUrl && !apiKeyEnv) ?? [];
  if (silent)
    throw new CoppiceError(
      ProblemCode.NO_MODEL,
      `No model is chosen, and the provider "${silent}" lists none. Check that its server answers at ` +
        `providers.${silent}.baseUrl, or name a model, as in \`--model ${silent}/NAME\`.`,
    );
  const where = access.hasOwnEnv === false ? ' where the server starts' : '';
  throw new CoppiceError(
    ProblemCode.NO_MODEL,
    `No model is chosen, and no provider has an API key. Set one${where}, such as ANTHROPIC_API_KEY, OPENAI_API_KEY, ` +
      'GEMINI_API_KEY or OPENROUTER_API_KEY; run `coppice login`; or choose a local model, as in ' +
      `\`--model ollama/NAME\`. To look around without one, use \`--model ${DEMO_MODEL}\`.`,
  );
}

/** What a server of the user's own says that it has. Empty for any other provider, and if the server doesn't answer. */
export async function servedModels(provider: string, access: ModelAccess): Promise<ServedModel[]> {
  if (!isOwnProvider(provider, access.profile.config)) return [];
  try {
    const endpoint = await findEndpoint(provider, access, new Map());
    return endpoint.isHosted ? [] : await new OwnServer(endpoint, access.env).models();
  } catch (error) {
    // Using one of its models says what is wrong.
    if (error instanceof CoppiceError) return [];
    throw error;
  }
}

/** One model, or those of a virtual model that can be used, in order. */
export async function resolveModels(
  nameWithEffort: string,
  access: ModelAccess,
  options: ResolveOptions = {},
): Promise<Model[]> {
  const { model: name } = splitEffort(nameWithEffort);
  if (name === DEMO_MODEL) return [demoModel];
  const { virtualModels } = access.profile.config;
  const members = Object.hasOwn(virtualModels, name) ? virtualModels[name] : undefined;
  if (!members) return [createProviderModel(await describeModel(name, access, options), access)];

  const models: Model[] = [];
  const reasons = new Set<string>();
  for (const member of members) {
    try {
      // A fallback isn't loaded for a request that it may never get.
      const described = await describeModel(
        member,
        access,
        models.length === (options.memberIndex ?? 0) ? options : {},
      );
      models.push(createProviderModel(described, access));
    } catch (error) {
      if (!(error instanceof WindowTooSmallError) && !hasProblem(error, ProblemCode.MODEL_AUTH)) throw error;
      reasons.add(error.message);
    }
  }
  if (models.length > 0) return models;
  throw new CoppiceError(
    ProblemCode.MODEL_AUTH,
    `No model of "${name}" can be used. ${[...reasons].join(' ')}`,
  );
}

/** Finds all that a request to `provider/model` needs, or throws what is missing. */
export async function describeModel(
  fullName: string,
  access: ModelAccess,
  { load, listedWindow }: ResolveOptions & { listedWindow?: number } = {},
): Promise<DescribedModel> {
  const { config } = access.profile;
  const { provider = '', model: name = '' } = splitModelName(fullName) ?? {};
  if (!providerNames(config).includes(provider)) {
    throw new CoppiceError(
      ProblemCode.MODEL_UNKNOWN,
      `Unknown model ${JSON.stringify(fullName.slice(0, 200))}. Write it as provider/model, where the provider is one ` +
        `of: ${[...new Set([...MAIN_PROVIDERS, 'ollama', ...Object.keys(config.providers)])].join(', ')}, or another that ` +
        `\`coppice models WORDS\` finds. Or use one of: ${[...Object.keys(config.virtualModels), DEMO_MODEL].join(', ')}.`,
    );
  }
  const catalogue = await catalogueOf(sellerOf(provider, config));
  const listed = findListed(catalogue, name);
  const endpoint = await findEndpoint(provider, access, catalogue, listed);
  const settings = config.providers[provider]?.models[name];
  const mayBeLocal = !endpoint.isHosted && (!listed || isOwnProvider(provider, config));
  const server = mayBeLocal ? new OwnServer(endpoint, access.env) : undefined;
  const isAsked = server && (!settings?.contextWindow || server.looksLikeOllama);
  const servedWindow = isAsked ? await server.window(name, { load, listedWindow }) : undefined;
  // A server that states a window runs the model itself, and not at the catalogue's prices.
  const facts = modelFacts(endpoint, servedWindow ? undefined : listed, settings, servedWindow);
  return { id: `${provider}/${name}`, name, endpoint, facts };
}

/** A model listed under a main provider only changes its facts. Under any other, it is what the user runs. */
function isOwnProvider(provider: string, config: Config): boolean {
  if (MAIN_PROVIDERS.includes(provider)) return false;
  return !BUILT_IN_PROVIDERS.get(provider)?.defaultModel || config.providers[provider]?.baseUrl !== undefined;
}
