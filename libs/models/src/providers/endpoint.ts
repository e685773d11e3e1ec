import { join } from 'node:path';
import {
  API_KEY_PATTERN,
  BUILT_IN_PROVIDERS,
  type Config,
  type Environment,
  isBaseUrl,
  type ProviderApi,
} from '@coppice/profile';
import { CoppiceError, hasProblem, ProblemCode } from '@coppice/protocol';
import type { ModelAccess } from '../model-contract';
import type { Catalogue, ListedModel } from './catalogue';
import { type Credential, findCredential, keyVariablesOf } from './credentials';

/** pi-ai's names for the protocols that providers speak. */
export type WireApi =
  | 'anthropic-messages'
  | 'openai-responses'
  | 'azure-openai-responses'
  | 'openai-completions'
  | 'google-generative-ai'
  | 'google-vertex'
  | 'bedrock-converse-stream'
  | 'mistral-conversations'
  | 'pi-messages';

/** How to reach one model. */
export interface Endpoint {
  readonly provider: string;
  /** The built-in provider whose catalogue describes what is served here, if any does. */
  readonly seller: string | undefined;
  /** It is a provider's own service, and not a server or a gateway that the user chose. */
  readonly isHosted: boolean;
  readonly api: WireApi;
  /** As people write it, with the API's version. */
  readonly baseUrl: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Unset for a server that needs none. */
  readonly credential: Credential | undefined;
  /** Where the credential came from, and what to do if it is refused. */
  readonly keyAdvice: string;
  readonly configFile: string;
}

const WIRE_APIS: Record<ProviderApi, WireApi> = {
  anthropic: 'anthropic-messages',
  openai: 'openai-responses',
  google: 'google-generative-ai',
  'openai-compatible': 'openai-completions',
};

/** These makers' own SDKs take a base URL without the version, so people write it both ways. */
const API_VERSIONS: Partial<Record<WireApi, string>> = {
  'anthropic-messages': 'v1',
  'google-generative-ai': 'v1beta',
};

const SELLERS_BY_HOST = new Map(
  [...BUILT_IN_PROVIDERS]
    .filter(([, { defaultModel }]) => defaultModel)
    .map(([name, { baseUrl }]) => [baseUrl.split('/')[2], name] as const)
    .reverse(),
);

/** A chat completions server is known only by its address: a local model mustn't take a hosted namesake's price. */
export function sellerOf(provider: string, config: Config): string | undefined {
  if (BUILT_IN_PROVIDERS.get(provider)?.defaultModel) return provider;
  const { api, baseUrl } = config.providers[provider] ?? {};
  return (
    (baseUrl && SELLERS_BY_HOST.get(new URL(baseUrl).host)) ?? (api === 'openai-compatible' ? undefined : api)
  );
}

/** `listed` is the model's entry in `catalogue`, if it has one. */
export async function findEndpoint(
  provider: string,
  access: ModelAccess,
  catalogue: Catalogue,
  listed?: ListedModel,
): Promise<Endpoint> {
  const { config, dir } = access.profile;
  const { api, baseUrl, isUsualAddress } = findAddress(provider, access, listed ?? typicalModel(catalogue));
  const found = await findCredential(provider, access);
  const isHosted = (isUsualAddress && catalogue.size > 0) || SELLERS_BY_HOST.has(new URL(baseUrl).host);
  // No setting sends a ChatGPT sign-in elsewhere, and only `apiKeyEnv` sends a key that was set for other work.
  const isWithheld =
    (found?.kind === 'chatgpt' && !isUsualAddress) ||
    (found?.kind === 'key' &&
      found.isGeneral &&
      !isHosted &&
      config.providers[provider]?.baseUrl !== undefined);
  const credential = isWithheld ? undefined : found;
  return {
    provider,
    seller: sellerOf(provider, config),
    isHosted,
    api,
    baseUrl,
    headers: config.providers[provider]?.headers ?? {},
    credential,
    keyAdvice: checkCredential(provider, credential, access, isUsualAddress),
    configFile: join(dir, 'config.yml'),
  };
}

export function wireApiOf(
  provider: string,
  access: ModelAccess,
  catalogue: Catalogue,
  listed?: ListedModel,
): WireApi {
  return findAddress(provider, access, listed ?? typicalModel(catalogue)).api;
}

/** Some providers have an address for each account, which a variable must give. */
export function hasAddress(provider: string, access: ModelAccess): boolean {
  try {
    return Boolean(findAddress(provider, access, undefined));
  } catch (error) {
    // An address that is given, but wrong, is an error to show, and no reason to choose another provider.
    return !hasProblem(error, ProblemCode.MODEL_AUTH);
  }
}

/** Throws if a needed key is missing or malformed. Returns the advice to give if the provider refuses the request. */
function checkCredential(
  provider: string,
  credential: Credential | undefined,
  { profile: { config }, hasOwnEnv = true }: ModelAccess,
  isUsualAddress: boolean,
): string {
  const [variable] = keyVariablesOf(provider, config);
  const [cloudVariable] = BUILT_IN_PROVIDERS.get(provider)?.cloudVariables ?? [];
  const where = hasOwnEnv ? '' : ' where the server starts';
  const cloud = cloudVariable ? ` To use your cloud credentials, set ${cloudVariable}${where}.` : '';
  const howToSet = `${variable ? `Set ${variable}${where}, or run` : 'Run'} \`coppice login ${provider}\`.`;
  switch (credential?.kind) {
    case undefined:
      // A server that stands in for a built-in provider may need no key, or take it in a header.
      if (config.providers[provider]?.apiKeyEnv === undefined && !(variable && isUsualAddress))
        return `No key was sent. ${howToSet}`;
      throw new CoppiceError(
        ProblemCode.MODEL_AUTH,
        `There is no API key for ${provider}. ${howToSet}${cloud}`,
      );
    case 'key': {
      // Saving another key would change nothing while the variable is set.
      const advice = credential.isInVariable
        ? `Check the key ${credential.source}. Correct it${where}, or unset it and run \`coppice login ${provider}\`.`
        : `Check the key ${credential.source}. ${howToSet}`;
      if (API_KEY_PATTERN.test(credential.key)) return advice;
      const message = `The API key for ${provider} has spaces, or characters that no key has. ${advice}`;
      throw new CoppiceError(ProblemCode.MODEL_AUTH, message);
    }
    case 'cloud':
      return `Check that your cloud credentials are current and may use this model. Or use a key: set ${variable}${where}.`;
    case 'chatgpt':
      return 'Sign in again with `coppice login chatgpt`.';
  }
}

function findAddress(
  provider: string,
  { profile, env }: ModelAccess,
  model: ListedModel | undefined,
): Pick<Endpoint, 'api' | 'baseUrl'> & { isUsualAddress: boolean } {
  const builtIn = BUILT_IN_PROVIDERS.get(provider);
  const configured = profile.config.providers[provider];
  const written = configured?.baseUrl ?? addressInVariable(provider, env);
  // Unless the config says otherwise, each model speaks the API that the catalogue gives it.
  const listed = configured?.api === undefined && configured?.baseUrl === undefined ? model : undefined;
  const api =
    (listed?.api as WireApi | undefined) ?? WIRE_APIS[configured?.api ?? builtIn?.api ?? 'openai-compatible'];
  // The SDK for Vertex works out its own address.
  const usual = (api !== 'google-vertex' && listed?.baseUrl) || builtIn?.baseUrl;
  const given = written ?? (usual && withVariables(usual, provider, env));
  if (!given)
    throw new CoppiceError(ProblemCode.BAD_CONFIG, `providers.${provider} needs a baseUrl to serve a model.`);

  const url = given.replace(/\/+$/, '');
  const version = API_VERSIONS[api];
  const baseUrl = version && !/\/v\d\w*$/.test(url) ? `${url}/${version}` : url;
  // Each Azure resource has an address of its own, and all need a key.
  const isUsualAddress = !written || baseUrl === builtIn?.baseUrl || api === 'azure-openai-responses';
  return { api, baseUrl, isUsualAddress };
}

function addressInVariable(provider: string, env: Environment): string | undefined {
  const { baseUrlVariables = [], baseUrl: usual } = BUILT_IN_PROVIDERS.get(provider) ?? {};
  const variable = baseUrlVariables.find((name) => env[name]?.trim());
  if (!variable) return undefined;
  const value = env[variable]?.trim() ?? '';
  // Ollama's own variable may leave out the scheme and the port.
  const isBare = provider === 'ollama' && !value.includes('://');
  const url = isBare
    ? `http://${value.replace(/^:/, '127.0.0.1:')}${/:\d+$/.test(value) ? '' : ':11434'}`
    : value;
  if (!isBaseUrl(url)) {
    const message = `${variable} must be an http or https URL with no user name or query, such as ${usual}.`;
    throw new CoppiceError(ProblemCode.BAD_CONFIG, message);
  }
  const path = { ollama: '/v1', azure: '/openai/v1' }[provider];
  return path && new URL(url).pathname === '/' ? new URL(path, url).href : url;
}

function withVariables(template: string, provider: string, env: Environment): string {
  return template.replace(/\{(\w+)\}/g, (_, variable: string) => {
    const value = env[variable]?.trim() ?? '';
    if (/^[\w-]+$/.test(value)) return value;
    const names = [...(BUILT_IN_PROVIDERS.get(provider)?.baseUrlVariables?.slice(0, 1) ?? []), variable];
    const fault = value ? `${variable} may hold only letters, digits, - and _` : `Set ${names.join(' or ')}`;
    throw new CoppiceError(ProblemCode.MODEL_AUTH, `The address of ${provider} is unknown. ${fault}.`);
  });
}

/** A model that is newer than the catalogue most likely speaks what most of its provider's do. */
function typicalModel(catalogue: Catalogue): ListedModel | undefined {
  const models = [...catalogue.values()];
  const counts = new Map<string, number>();
  for (const { api } of models) counts.set(api, (counts.get(api) ?? 0) + 1);
  const most = Math.max(...counts.values());
  return models.find(({ api }) => counts.get(api) === most);
}
