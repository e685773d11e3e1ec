import { type AnthropicLanguageModelOptions, createAnthropic } from '@ai-sdk/anthropic';
import type { LanguageModelV3Prompt } from '@ai-sdk/provider';
import type { ApiCall, ApiStream } from './api';

const USUAL_MAX_OUTPUT_TOKENS = 32_000;
const THINKING_BUDGETS = { minimal: 1024, low: 4096, medium: 10_000, high: 20_000, xhigh: 30_000 };

/** From Claude 4.6 on, models take an effort. Earlier ones, and other makers' models, take a budget. */
const TAKES_EFFORT = /claude-[a-z]+-(4-[6-9](?!\d)|[5-9])/;
/** These tie thinking to all that came before it, and would refuse it after any change of the system prompt. */
const BINDS_THINKING = /claude-(fable-5-[12]|(opus|sonnet)-5-5)/;

export function startStream(call: ApiCall): ApiStream {
  const { connection, name, facts, options } = call;
  return createAnthropic(connection)(name).doStream({
    ...options,
    prompt: withCacheBreakpoints(options.prompt),
    maxOutputTokens:
      facts.maxOutputTokens ?? Math.min(USUAL_MAX_OUTPUT_TOKENS, Math.floor(facts.contextWindow / 4)),
    // While the model thinks, pings may be the only sign of life.
    includeRawChunks: true,
    providerOptions: { anthropic: thinkingOptions(call) },
  });
}

type ThinkingOptions = Pick<AnthropicLanguageModelOptions, 'thinking' | 'effort'>;

function thinkingOptions({ name, effort, withoutReasoning }: ApiCall): ThinkingOptions {
  const binding = BINDS_THINKING.test(name) && {
    blockBinding: { prefixMismatchBehavior: 'drop_block' as const },
  };
  if (effort === undefined) return binding ? { thinking: binding } : {};
  if (effort === 'off') return { thinking: { type: 'disabled' } };
  if (TAKES_EFFORT.test(name)) {
    const level =
      effort === 'minimal' ? 'low' : effort === 'xhigh' && name.includes('-4-6') ? 'high' : effort;
    return { thinking: { type: 'adaptive', display: 'summarized', ...binding }, effort: level };
  }
  // With a budget, the calls of the turn in progress must come with the thinking that led to them.
  return withoutReasoning ? {} : { thinking: { type: 'enabled', budgetTokens: THINKING_BUDGETS[effort] } };
}

/** After the system prompt, which sessions share; where the previous request ended, to read; and at the end, to write. */
function withCacheBreakpoints(prompt: LanguageModelV3Prompt): LanguageModelV3Prompt {
  const previousEnd = prompt.findLastIndex(({ role }) => role === 'assistant') - 1;
  return prompt.map((message, index) =>
    message.role === 'system' || index === previousEnd || index === prompt.length - 1
      ? { ...message, providerOptions: { anthropic: { cacheControl: { type: 'ephemeral' } } } }
      : message,
  );
}
