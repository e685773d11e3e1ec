import { join } from 'node:path';
import {
  API_KEY_PATTERN,
  BUILT_IN_PROVIDERS,
  type Config,
  isBaseUrl,
  type ProviderApi,
  runtimeKeyVariable,
} from '@coppice/profile';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import type { ModelAccess } from './model-contract';

/** How to reach one provider. */
export interface Endpoint {
  readonly provider: string;
  readonly api: ProviderApi;
  readonly baseUrl: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Empty for a server that needs none. */
  readonly key: string;
  /** Where the key came from, and what to do if it is refused. */
  readonly keyAdvice: string;
  readonly configFile: string;
}

/** Anthropic's and Google's own SDKs take a base URL without the version, so people write it both ways. */
const API_VERSIONS: Partial<Record<ProviderApi, string>> = { anthropic: 'v1', google: 'v1beta' };

/** Every variable that may hold a provider's key. */
export function keyVariables(config: Config): string[] {
  const builtIn = [...BUILT_IN_PROVIDERS.values()].flatMap((provider) => provider.keyVariables);
  const configured = Object.values(config.providers).flatMap((provider) => provider.apiKeyEnv ?? []);
  return [...new Set([...builtIn, ...configured])];
}

function keyVariablesOf(provider: string, config: Config): readonly string[] {
  const configured = config.providers[provider]?.apiKeyEnv;
  return configured ? [configured] : (BUILT_IN_PROVIDERS.get(provider)?.keyVariables ?? []);
}

/** `--api-key` comes first, then the environment, then what `coppice login` saved. */
export function findKey(
  provider: string,
  { profile, env }: ModelAccess,
): { key: string; source: string } | undefined {
  const given = env[runtimeKeyVariable(provider)];
  if (given) return { key: given, source: 'given with --api-key' };
  for (const variable of keyVariablesOf(provider, profile.config)) {
    const key = env[variable]?.trim();
    if (key) return { key, source: `in ${variable}` };
  }
  const key = Object.hasOwn(profile.keys, provider) ? profile.keys[provider] : undefined;
  return key ? { key, source: 'that `coppice login` saved' } : undefined;
}

export function findEndpoint(provider: string, access: ModelAccess): Endpoint {
  const { config, dir } = access.profile;
  const builtIn = BUILT_IN_PROVIDERS.get(provider);
  const {
    api = builtIn?.api ?? 'openai-compatible',
    apiKeyEnv,
    headers = {},
  } = config.providers[provider] ?? {};
  const baseUrl = findBaseUrl(provider, api, access);
  const found = findKey(provider, access);
  const [variable] = keyVariablesOf(provider, config);
  const howToSet = `${variable ? `Set ${variable}, or run` : 'Run'} \`coppice login ${provider}\`.`;

  // A server that stands in for a built-in provider may need no key, or take it in a header.
  const needsKey = apiKeyEnv !== undefined || (variable !== undefined && baseUrl === builtIn?.baseUrl);
  if (!found && needsKey) {
    throw new CoppiceError(ProblemCode.MODEL_AUTH, `There is no API key for ${provider}. ${howToSet}`);
  }
  const keyAdvice = found ? `Check the key ${found.source}. ${howToSet}` : `No key was sent. ${howToSet}`;
  if (found && !API_KEY_PATTERN.test(found.key)) {
    const message = `The API key for ${provider} has spaces, or characters that no key has. ${keyAdvice}`;
    throw new CoppiceError(ProblemCode.MODEL_AUTH, message);
  }
  return {
    provider,
    api,
    baseUrl,
    headers,
    key: found?.key ?? '',
    keyAdvice,
    configFile: join(dir, 'config.yml'),
  };
}

function findBaseUrl(provider: string, api: ProviderApi, { profile, env }: ModelAccess): string {
  const { baseUrlVariable = '', baseUrl: usual = '' } = BUILT_IN_PROVIDERS.get(provider) ?? {};
  const given = profile.config.providers[provider]?.baseUrl ?? (env[baseUrlVariable]?.trim() || usual);
  if (given === '')
    throw new CoppiceError(ProblemCode.BAD_CONFIG, `providers.${provider} needs a baseUrl to serve a model.`);
  if (!isBaseUrl(given)) {
    const message = `${baseUrlVariable} must be an http or https URL with no user name or query, such as ${usual}.`;
    throw new CoppiceError(ProblemCode.BAD_CONFIG, message);
  }
  const url = given.replace(/\/+$/, '');
  const version = API_VERSIONS[api];
  return version && !/\/v\d\w*$/.test(url) ? `${url}/${version}` : url;
}
