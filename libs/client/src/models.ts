import type { ModelChoice } from '@coppice/protocol';
import type { Link } from './link';
import { PagedList } from './paging';

/** Providers that sell the models they make. The others resell them, often under the same names. */
const MAKERS = new Set([
  'ant-ling',
  'anthropic',
  'deepseek',
  'google',
  'meta',
  'minimax',
  'mistral',
  'moonshotai',
  'openai',
  'xai',
  'xiaomi',
  'zai',
]);

export interface ModelSearch {
  readonly profile: string;
  /** With words, the whole catalogue is searched. Without, the profile's own models are listed. */
  readonly words?: string;
  /** A model that is listed with the profile's own, though only the catalogue may have it. */
  readonly inUse?: string | undefined;
}

/** Every match, with those that a person most likely wants first. */
export async function findModels(
  link: Link,
  { profile, words = '', inUse }: ModelSearch,
  signal?: AbortSignal,
): Promise<ModelChoice[]> {
  const list = (query: string): Promise<ModelChoice[]> =>
    new PagedList(
      link,
      ({ profiles }, page, options) =>
        profiles.listModels({ profile, query, environment: link.environment, ...page }, options),
      (page) => page.models,
    ).all(signal);
  const models = await list(words);
  if (!words && inUse && !modelNamed(models, inUse))
    models.push(...(await list(inUse)).filter(({ name }) => name === inUse));
  return orderModels(models);
}

/** Ready ones first. Then the default, the makers' own before resellers', and the scripted demo last. */
export function orderModels(models: readonly ModelChoice[]): ModelChoice[] {
  const rank = ({ name, isDefault }: ModelChoice): number => {
    if (isDefault) return 0;
    if (name === 'demo') return 3;
    return MAKERS.has(name.split('/')[0] ?? '') ? 1 : 2;
  };
  const names = new Intl.Collator('en', { numeric: true });
  return models.toSorted(
    (a, b) => Number(b.ready) - Number(a.ready) || rank(a) - rank(b) || names.compare(a.name, b.name),
  );
}

export function modelNamed(models: readonly ModelChoice[], name: string): ModelChoice | undefined {
  return (
    models.find((model) => model.name === name) ??
    models.find((model) => model.name.toLowerCase() === name.toLowerCase())
  );
}

/** As in `provider/model`. Such a name may be used even if the catalogue lacks it. */
export function isFullModelName(name: string): boolean {
  return /^[^/\s]+\/\S+$/.test(name);
}

export const NO_MODEL_MATCHES = "No model's name has all of these words.";
export const PRICE_UNIT = 'Prices are for a million tokens.';

/** As in `200k` or `1M`, rounded down. Empty if it is unknown. */
export function windowText(tokens: number): string {
  if (tokens === 0) return '';
  if (tokens < 1000) return `${tokens}`;
  return tokens < 1e6 ? `${Math.floor(tokens / 1000)}k` : `${Math.floor(tokens / 1e5) / 10}M`;
}

/** As in `$3`, `$0.30` or `$0.075`. */
export function priceText(usd: number): string {
  return `$${usd.toFixed(3).replace(/\.000$|0$/, '')}`;
}

/** What stands beside a model's name, as in `200k context · $3 in, $15 out`. For a narrow list, `200k · $3/$15`. */
export function modelSummary(model: ModelChoice, { isNarrow = false } = {}): string {
  const { name, contextWindow, prices, ready, isDefault } = model;
  if (name === 'demo') return 'scripted';
  const [input, output] = prices ? [prices.inputUsd, prices.outputUsd].map(priceText) : [];
  return [
    contextWindow > 0 && `${windowText(contextWindow)}${isNarrow ? '' : ' context'}`,
    prices && (isNarrow ? `${input}/${output}` : `${input} in, ${output} out`),
    isDefault && 'default',
    !ready && 'not ready',
  ]
    .filter(Boolean)
    .join(' · ');
}

/** Why a model isn't ready, or which models a virtual one stands for. */
export function modelNote({ problem, members }: ModelChoice): string {
  return problem || (members.length > 0 ? `Tries ${members.join(', then ')}.` : '');
}
