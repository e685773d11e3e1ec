import { randomUUID } from 'node:crypto';
import { createOpenAI, type OpenAILanguageModelResponsesOptions } from '@ai-sdk/openai';
import { derivedId } from '@coppice/protocol';
import type { ApiCall, ApiStream } from '../apis/api';

/** The version of Codex whose requests these follow. */
const CODEX_VERSION = '0.144.1';
const SOURCE = 'composer_predictions';
const METADATA = 'x-codex-turn-metadata';
const NO_TOOLS = 'This is an aside to the conversation above. Call no tool: answer in text alone.';

export interface Fork {
  readonly installationId: string;
  /** In the service's own spelling; empty for the model's default. */
  readonly effort: string;
}

/** A turn of Codex, on a thread of its own that is marked as a prediction. The last message is the question. */
export function startForkStream({ connection, name, sessionId, options }: ApiCall, fork: Fork): ApiStream {
  const threadId = randomUUID();
  const windowId = derivedId('window', threadId);
  const metadata = JSON.stringify({
    installation_id: fork.installationId,
    session_id: threadId,
    thread_id: threadId,
    turn_id: randomUUID(),
    window_id: windowId,
    request_kind: 'turn',
    thread_source: SOURCE,
    turn_trigger: SOURCE,
    forked_from_thread_id: sessionId,
  });
  const threadHeaders = ['session_id', 'conversation_id', 'x-client-request-id', 'session-id', 'thread-id'];
  const headers = {
    ...connection.headers,
    ...Object.fromEntries(threadHeaders.map((header) => [header, threadId])),
    'OpenAI-Beta': 'responses=experimental',
    version: CODEX_VERSION,
    accept: 'text/event-stream',
    'x-codex-window-id': windowId,
    [METADATA]: metadata,
  };
  // The SDK has no option for the first, and would drop an effort that it doesn't know for the model.
  const extras = {
    client_metadata: { [METADATA]: metadata },
    ...(fork.effort && { reasoning: { effort: fork.effort } }),
  };
  const send: typeof fetch = (url, init) =>
    connection.fetch(url, {
      ...init,
      body: JSON.stringify({ ...JSON.parse(init?.body as string), ...extras }),
    });

  const openai = {
    store: false,
    promptCacheKey: sessionId,
    instructions: options.prompt.find((message) => message.role === 'system')?.content,
    systemMessageMode: 'developer',
  } satisfies OpenAILanguageModelResponsesOptions;
  return createOpenAI({ ...connection, headers, fetch: send })
    .responses(name)
    .doStream({
      ...options,
      prompt: options.prompt
        .filter(({ role }) => role !== 'system')
        .toSpliced(-1, 0, { role: 'system', content: NO_TOOLS }),
      tools: options.tools?.map((tool) => ({ ...tool, strict: false })),
      maxOutputTokens: undefined,
      includeRawChunks: true,
      providerOptions: { openai },
    });
}
