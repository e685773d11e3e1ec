import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { ApiCall, ApiStream } from './api';

export function startStream({ connection, name, effort, options }: ApiCall): ApiStream {
  // The package files Gemini's thought signatures under this name, and sends back only those under `google`.
  const provider = createOpenAICompatible({ ...connection, name: 'google', includeUsage: true });
  return provider(name).doStream({
    ...options,
    providerOptions: { openaiCompatible: { reasoningEffort: effort === 'off' ? 'none' : effort } },
  });
}
