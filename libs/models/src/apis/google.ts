import { createGoogleGenerativeAI, type GoogleLanguageModelOptions } from '@ai-sdk/google';
import type { Effort } from '@coppice/protocol';
import type { ApiCall, ApiStream } from './api';

const THINKING_BUDGETS = { off: 0, minimal: 512, low: 2048, medium: 8192, high: 16_384, xhigh: 24_576 };
const SMALLEST_PRO_BUDGET = 128;

export function startStream({ connection, name, effort, options }: ApiCall): ApiStream {
  const google = effort
    ? { thinkingConfig: { includeThoughts: effort !== 'off', ...thinking(name, effort) } }
    : {};
  return createGoogleGenerativeAI(connection)(name).doStream({ ...options, providerOptions: { google } });
}

/** Gemini 2 takes a budget and later models a level. A Pro model always thinks a little. */
function thinking(name: string, effort: Effort): GoogleLanguageModelOptions['thinkingConfig'] {
  const isPro = name.includes('-pro');
  if (name.startsWith('gemini-2')) {
    return { thinkingBudget: Math.max(THINKING_BUDGETS[effort], isPro ? SMALLEST_PRO_BUDGET : 0) };
  }
  if (effort === 'off' || effort === 'minimal') return { thinkingLevel: isPro ? 'low' : 'minimal' };
  return { thinkingLevel: effort === 'xhigh' ? 'high' : effort };
}
