import type { LanguageModelV3, LanguageModelV3CallOptions } from '@ai-sdk/provider';
import type { ProviderApi } from '@coppice/profile';
import type { Effort } from '@coppice/protocol';
import type { ModelFacts } from '../model-facts';

export interface ApiCall {
  /** Complete, so that no provider package falls back on the process's environment. */
  readonly connection: {
    baseURL: string;
    apiKey: string;
    headers: Record<string, string>;
    fetch: typeof fetch;
  };
  /** The provider's own name for the model. */
  readonly name: string;
  readonly facts: ModelFacts;
  readonly sessionId: string;
  readonly effort: Effort | undefined;
  readonly withoutReasoning: boolean;
  /** What is the same for every provider. */
  readonly options: LanguageModelV3CallOptions;
}

export type ApiStream = ReturnType<LanguageModelV3['doStream']>;

export type LoadApi = () => Promise<{ startStream: (call: ApiCall) => ApiStream }>;

/** Each provider package is loaded on its first use. */
export const APIS: Record<ProviderApi, LoadApi> = {
  anthropic: () => import('./anthropic'),
  openai: () => import('./openai'),
  google: () => import('./google'),
  'openai-compatible': () => import('./openai-compatible'),
};
