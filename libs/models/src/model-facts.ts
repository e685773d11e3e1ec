import { calcPrice, type ModelInfo, type PriceOptions } from '@pydantic/genai-prices';
import type { ModelConfig, ProviderApi } from '@coppice/profile';
import type { Usage } from '@coppice/protocol';
import { LRUCache } from 'lru-cache';
import type { Endpoint } from './endpoint';

/** For a model that neither the config nor the catalogue knows. */
const USUAL_CONTEXT_WINDOWS: Record<ProviderApi, number> = {
  anthropic: 200_000,
  openai: 128_000,
  google: 1_000_000,
  'openai-compatible': 128_000,
};

/** A lookup tries the patterns of every seller and model, and each request needs one. */
const catalogue = new LRUCache<string, { listed?: ModelInfo }, { name: string; seller: PriceOptions }>({
  max: 256,
  memoMethod: (_key, _stale, { context }) => ({ listed: calcPrice({}, context.name, context.seller)?.model }),
});

export interface ModelFacts {
  readonly contextWindow: number;
  readonly maxOutputTokens: number | undefined;
  readonly takesImages: boolean;
  readonly takesPdfs: boolean;
  readonly hasPrices: boolean;
  costUsd(usage: Usage): number;
}

/** The config first, then the catalogue that is bundled with genai-prices. */
export function findModelFacts(
  { api, baseUrl }: Endpoint,
  name: string,
  config: ModelConfig = {},
): ModelFacts {
  // A compatible server is known only by its address: a local model mustn't take the price of a hosted namesake.
  const seller: PriceOptions =
    api === 'openai-compatible' ? { providerApiUrl: baseUrl } : { providerId: api };
  const { prices, images = true } = config;
  const { listed } = catalogue.memo(JSON.stringify([seller, name]), { context: { name, seller } });
  return {
    contextWindow: config.contextWindow ?? listed?.context_window ?? USUAL_CONTEXT_WINDOWS[api],
    hasPrices: prices !== undefined || listed !== undefined,
    maxOutputTokens: config.maxOutputTokens,
    takesImages: images,
    takesPdfs: images && api !== 'openai-compatible',
    costUsd: (usage) =>
      prices ? configuredCostUsd(usage, prices) : listed ? listedCostUsd(usage, name, seller) : 0,
  };
}

function configuredCostUsd(usage: Usage, prices: NonNullable<ModelConfig['prices']>): number {
  const { input, output, cacheRead = input, cacheWrite = input } = prices;
  const cached = usage.cacheReadTokens * cacheRead + usage.cacheWriteTokens * cacheWrite;
  return (usage.inputTokens * input + usage.outputTokens * output + cached) / 1_000_000;
}

function listedCostUsd(usage: Usage, name: string, seller: PriceOptions): number {
  const tokens = {
    input_tokens: usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens,
    cache_read_tokens: usage.cacheReadTokens,
    cache_write_tokens: usage.cacheWriteTokens,
    output_tokens: usage.outputTokens,
  };
  return calcPrice(tokens, name, seller)?.total_price ?? 0;
}
