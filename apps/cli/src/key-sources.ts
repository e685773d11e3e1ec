import { BUILT_IN_PROVIDERS, type ProfileSettings, providerNames } from '@coppice/profile';
import type { Environment } from '@coppice/profile/home';

/** Where a provider's key comes from. It never holds the key. */
export interface KeySource {
  readonly provider: string;
  readonly saved: boolean;
  /** The variable that holds one now. */
  readonly variable: string | null;
}

export function keySources({ config, keys }: ProfileSettings, env: Environment): KeySource[] {
  return providerNames(config).map((provider) => {
    const named = config.providers[provider]?.apiKeyEnv;
    const variables = named ? [named] : (BUILT_IN_PROVIDERS.get(provider)?.keyVariables ?? []);
    return {
      provider,
      saved: Object.hasOwn(keys, provider),
      variable: variables.find((name) => env[name]?.trim()) ?? null,
    };
  });
}

export function sourceText({ saved, variable }: KeySource): string {
  return [variable && `$${variable}`, saved && 'saved'].filter(Boolean).join(' and ');
}
