import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { LanguageModelV3 } from '@ai-sdk/provider';
import { LRUCache } from 'lru-cache';
import type { ApiCall, ApiStream } from './api';

/** Unlike the other providers' packages, this one compiles its schemas anew for each model that it makes. */
const models = new LRUCache<string, { model: LanguageModelV3; fetch: typeof fetch }>({ max: 64 });

export function startStream({ connection, name, effort, options }: ApiCall): ApiStream {
  return modelFor(connection, name).doStream({
    ...options,
    providerOptions: { openaiCompatible: { reasoningEffort: effort === 'off' ? 'none' : effort } },
  });
}

function modelFor(connection: ApiCall['connection'], name: string): LanguageModelV3 {
  const key = JSON.stringify([connection.baseURL, connection.apiKey, connection.headers, name]);
  const known = models.get(key);
  if (known?.fetch === connection.fetch) return known.model;
  // The package files Gemini's thought signatures under this name, and sends back only those under `google`.
  const model = createOpenAICompatible({ ...connection, name: 'google', includeUsage: true })(name);
  models.set(key, { model, fetch: connection.fetch });
  return model;
}
