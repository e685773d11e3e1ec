import { BUILT_IN_PROVIDERS, DEMO_MODEL, providerNames, splitModelName } from '@coppice/profile';
import { CoppiceError, hasProblem, ModelChoice, ProblemCode, splitEffort } from '@coppice/protocol';
import type { ModelCost } from '@earendil-works/pi-ai';
import { demoModel } from './demo/demo-model';
import type { ModelAccess } from './model-contract';
import { catalogueOf, findListed } from './providers/catalogue';
import { isConnected, missingCloudCredentials } from './providers/credentials';
import { sellerOf } from './providers/endpoint';
import { listedPrices, ownPrices } from './providers/model-facts';
import { defaultModel, describeModel, resolveModels, servedModels } from './resolve-models';

/** The models to offer a person. With a query, every model in the catalogue or on their servers that has its words. */
export async function listModels(access: ModelAccess, query = ''): Promise<ModelChoice[]> {
  const { config } = access.profile;
  const [defaultName, connected, served] = await Promise.all([
    findDefault(access),
    connectedModels(access),
    servedWindows(access),
  ]);
  const offered = [
    ...(defaultName ? [defaultName] : []),
    ...Object.entries(config.providers).flatMap(([provider, { models }]) =>
      Object.keys(models).map((model) => `${provider}/${model}`),
    ),
    ...Object.entries(config.virtualModels).flat(2),
    ...connected,
    ...served.keys(),
    DEMO_MODEL,
  ].map(plainName);

  const words = searchable(query).split(/\s+/).filter(Boolean);
  const all = new Set([...offered, ...(words.length > 0 ? await cataloguedNames(access) : [])]);
  const names = [...all].filter((name) => words.every((word) => searchable(name).includes(word)));
  return Promise.all(
    names.map(async (name) =>
      ModelChoice.create({
        name,
        isDefault: name === defaultName,
        members: Object.hasOwn(config.virtualModels, name) ? config.virtualModels[name] : [],
        ...(await readinessOf(name, access, served)),
      }),
    ),
  );
}

/** One provider writes 5.5 where another writes 5-5. */
function searchable(text: string): string {
  return text.toLowerCase().replaceAll('.', '-');
}

async function findDefault(access: ModelAccess): Promise<string | undefined> {
  try {
    return plainName(await defaultModel(access));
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

/** The default model of each provider that the user has connected. */
async function connectedModels(access: ModelAccess): Promise<string[]> {
  const names: string[] = [];
  for (const [provider, { defaultModel: model }] of BUILT_IN_PROVIDERS) {
    if (model && (await isConnected(provider, access))) names.push(`${provider}/${model}`);
  }
  return names;
}

type ServedWindows = ReadonlyMap<string, number | undefined>;

async function servedWindows(access: ModelAccess): Promise<ServedWindows> {
  const lists = providerNames(access.profile.config).map(async (provider) =>
    (await servedModels(provider, access)).map(
      ({ name, contextWindow }) => [`${provider}/${name}`, contextWindow] as const,
    ),
  );
  return new Map((await Promise.all(lists)).flat());
}

async function cataloguedNames({ profile: { config } }: ModelAccess): Promise<string[]> {
  const lists = providerNames(config).map(async (provider) =>
    [...(await catalogueOf(sellerOf(provider, config))).keys()].map((name) => `${provider}/${name}`),
  );
  return (await Promise.all(lists)).flat();
}

async function readinessOf(
  name: string,
  access: ModelAccess,
  served: ServedWindows,
): Promise<Partial<ModelChoice>> {
  if (name === DEMO_MODEL) return { ready: true, contextWindow: demoModel.contextWindow };
  const { config } = access.profile;
  const { provider = '', model = '' } = splitModelName(name) ?? {};
  const settings = config.providers[provider]?.models[model];
  // A server with a thousand models isn't asked about each. What it didn't say is left unknown.
  if (served.has(name) && !settings && !served.get(name)) return { ready: true };
  try {
    const real = provider ? name : ((await resolveModels(name, access))[0]?.id ?? name);
    const { facts, endpoint } = await describeModel(real, access, { listedWindow: served.get(real) });
    const problem = await missingCloudCredentials(endpoint.provider, access);
    return {
      ready: !problem,
      problem,
      contextWindow: facts.isWindowAssumed ? 0 : facts.contextWindow,
      ...priceOf(facts.prices),
    };
  } catch (error) {
    if (!(error instanceof CoppiceError)) throw error;
    const listed = findListed(await catalogueOf(sellerOf(provider, config)), model);
    return {
      problem: error.message,
      contextWindow: settings?.contextWindow ?? served.get(name) ?? listed?.contextWindow,
      ...priceOf(ownPrices(settings) ?? listedPrices(listed)),
    };
  }
}

function priceOf(prices: ModelCost | undefined): Partial<ModelChoice> {
  return { prices: prices && { inputUsd: prices.input, outputUsd: prices.output } };
}
