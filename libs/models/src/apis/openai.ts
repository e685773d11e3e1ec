import { createOpenAI, type OpenAILanguageModelResponsesOptions } from '@ai-sdk/openai';
import type { ApiCall, ApiStream } from './api';

export function startStream({ connection, name, sessionId, effort, options }: ApiCall): ApiStream {
  const openai = {
    // OpenAI keeps nothing, so reasoning comes back encrypted and is stored with the reply.
    store: false,
    promptCacheKey: sessionId,
    reasoningEffort: effort === 'off' ? 'none' : effort,
    reasoningSummary: effort && effort !== 'off' ? 'auto' : undefined,
  } satisfies OpenAILanguageModelResponsesOptions;
  return createOpenAI(connection)
    .responses(name)
    .doStream({
      ...options,
      // Strict mode, the default here, would make every optional argument required.
      tools: options.tools?.map((tool) => ({ ...tool, strict: false })),
      includeRawChunks: true,
      providerOptions: { openai },
    });
}
