import {
  BUILT_IN_PROVIDERS,
  type Config,
  hasCloudCredentials,
  readChatGptSignIn,
  runtimeKeyVariable,
} from '@coppice/profile';
import type { ModelAccess } from '../model-contract';

/** How a request is authenticated. `source` completes "Check the key…". */
export type Credential =
  | {
      readonly kind: 'key';
      readonly key: string;
      readonly source: string;
      readonly isInVariable?: boolean;
      readonly isGeneral?: boolean;
    }
  /** The cloud's SDK finds it. */
  | { readonly kind: 'cloud' }
  /** Its token is short-lived, so each request fetches it. */
  | { readonly kind: 'chatgpt'; readonly profileDir: string };

/** The variables that hold a key for models and for nothing else, which commands therefore don't get. */
export function keyVariables(config: Config): string[] {
  const builtIn = [...BUILT_IN_PROVIDERS.values()].flatMap((provider) =>
    provider.hasGeneralKey ? [] : provider.keyVariables,
  );
  const configured = Object.values(config.providers).flatMap((provider) => provider.apiKeyEnv ?? []);
  return [...new Set([...builtIn, ...configured])];
}

export function keyVariablesOf(provider: string, config: Config): readonly string[] {
  const configured = config.providers[provider]?.apiKeyEnv;
  return configured ? [configured] : (BUILT_IN_PROVIDERS.get(provider)?.keyVariables ?? []);
}

/** `--api-key` comes first, then the environment, then what `coppice login` saved, then a cloud's credentials. */
export async function findCredential(
  provider: string,
  { profile, env, hasOwnEnv = true }: ModelAccess,
): Promise<Credential | undefined> {
  const given = env[runtimeKeyVariable(provider)];
  if (given) return { kind: 'key', key: given, source: 'given with --api-key' };

  const { hasGeneralKey, cloudVariables = [] } = BUILT_IN_PROVIDERS.get(provider) ?? {};
  const saved = Object.hasOwn(profile.keys, provider) ? profile.keys[provider] : undefined;
  const isGeneral = hasGeneralKey && !saved && !profile.config.providers[provider]?.apiKeyEnv;
  for (const variable of keyVariablesOf(provider, profile.config)) {
    const key = env[variable]?.trim();
    if (key)
      return {
        kind: 'key',
        key,
        source: `in ${hasOwnEnv ? '' : "the server's "}${variable}`,
        isInVariable: true,
        isGeneral,
      };
  }
  if (saved) return { kind: 'key', key: saved, source: 'that `coppice login` saved' };
  if (provider === 'openai' && (await readChatGptSignIn(profile.dir)))
    return { kind: 'chatgpt', profileDir: profile.dir };
  return cloudVariables.some((variable) => env[variable]?.trim()) ? { kind: 'cloud' } : undefined;
}

/** Why a cloud's provider can't be called ready. A request is still tried, since the machine may have a role. */
export async function missingCloudCredentials(
  provider: string,
  access: ModelAccess,
): Promise<string | undefined> {
  const credential = await findCredential(provider, access);
  if (credential?.kind !== 'cloud' || hasCloudCredentials(provider, access.env)) return undefined;
  return (
    `No cloud credentials for ${provider} are in the variables or the cloud's files. If this machine has a role of ` +
    'its own, check it with `coppice doctor --online --model NAME`.'
  );
}

/** Whether the user has shown that they want this provider. A credential that serves other work doesn't show it. */
export async function isConnected(provider: string, access: ModelAccess): Promise<boolean> {
  const credential = await findCredential(provider, access);
  return credential?.kind === 'chatgpt' || (credential?.kind === 'key' && !credential.isGeneral);
}
