export const PROVIDER_APIS = ['anthropic', 'openai', 'google', 'openai-compatible'] as const;
export type ProviderApi = (typeof PROVIDER_APIS)[number];

export interface BuiltInProvider {
  readonly api: ProviderApi;
  readonly baseUrl: string;
  readonly baseUrlVariable?: string;
  /** The first that is set holds the key. Empty for a server that needs none. */
  readonly keyVariables: readonly string[];
}

/** These work with no config. An entry of the same name under `providers` changes only what it sets. */
export const BUILT_IN_PROVIDERS: ReadonlyMap<string, BuiltInProvider> = new Map(
  Object.entries<BuiltInProvider>({
    anthropic: {
      api: 'anthropic',
      baseUrl: 'https://api.anthropic.com/v1',
      baseUrlVariable: 'ANTHROPIC_BASE_URL',
      keyVariables: ['ANTHROPIC_API_KEY'],
    },
    openai: {
      api: 'openai',
      baseUrl: 'https://api.openai.com/v1',
      baseUrlVariable: 'OPENAI_BASE_URL',
      keyVariables: ['OPENAI_API_KEY'],
    },
    google: {
      api: 'google',
      baseUrl: 'https://generativelanguage.googleapis.com/v1beta',
      baseUrlVariable: 'GOOGLE_GEMINI_BASE_URL',
      keyVariables: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_API_KEY'],
    },
    openrouter: {
      api: 'openai-compatible',
      baseUrl: 'https://openrouter.ai/api/v1',
      keyVariables: ['OPENROUTER_API_KEY'],
    },
    ollama: { api: 'openai-compatible', baseUrl: 'http://127.0.0.1:11434/v1', keyVariables: [] },
  }),
);
