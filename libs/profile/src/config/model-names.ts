import { BUILT_IN_PROVIDERS } from './built-in-providers';

export const DEMO_MODEL = 'demo';

/** Parts `provider/model` at the first slash: a model's own name may have more. */
export function splitModelName(name: string): { provider: string; model: string } | undefined {
  const [, provider, model] = /^([^/\s]+)\/(\S+)$/.exec(name) ?? [];
  return provider && model ? { provider: provider.toLowerCase(), model } : undefined;
}

export function providerNames(config: { providers: object }): string[] {
  return [...new Set([...BUILT_IN_PROVIDERS.keys(), ...Object.keys(config.providers)])];
}
