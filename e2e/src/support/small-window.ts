import type { FakeModel, FakeRequest, Scripted } from '@coppice/testing';

export const WINDOW_TOKENS = 16_000;

/** The config that gives the fake's first model that window. Its second keeps a large one. */
export function smallWindowConfig(
  { config: { providers } }: FakeModel,
  contextWindow = WINDOW_TOKENS,
): object {
  const models = providers.fake['models'] as Record<string, object>;
  return {
    providers: {
      fake: { ...providers.fake, models: { ...models, coder: { ...models['coder'], contextWindow } } },
    },
  };
}

export function isSummaryRequest({ instructions }: FakeRequest): boolean {
  return instructions.startsWith('You summarize');
}

/** By the fake's own count: all of the request's JSON, and the room that it asks for its reply. */
export function tokensIn({ body }: FakeRequest): number {
  return Math.ceil(JSON.stringify(body).length / 4) + ((body as { max_tokens?: number }).max_tokens ?? 0);
}

export const TOO_LONG: Scripted = {
  failure: {
    status: 400,
    code: 'context_length_exceeded',
    message: "This model's maximum context length is exceeded.",
  },
};
