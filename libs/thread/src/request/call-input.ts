import { LIMITS } from '@coppice/protocol';
import { parseBoundedJson } from '../bounded-json';
import { wellFormed } from './model-text';

/** Arguments that aren't a JSON object are shown as text inside one, so that the model can see its mistake. */
export function callInput(
  written: string,
  maxDepth: number = LIMITS.jsonNesting,
  maxValues?: number,
): Record<string, unknown> {
  if (written.trim() === '') return {};
  return parseObject(written, maxDepth, maxValues) ?? { invalidArguments: wellFormed(written) };
}

function parseObject(
  written: string,
  maxDepth: number,
  maxValues?: number,
): Record<string, unknown> | undefined {
  if (!written.trimStart().startsWith('{')) return undefined;
  try {
    return clean(parseBoundedJson(written, maxValues), maxDepth) as Record<string, unknown> | undefined;
  } catch {
    return undefined;
  }
}

function clean(value: unknown, levelsLeft: number): unknown {
  if (typeof value === 'string') return wellFormed(value);
  if (typeof value !== 'object' || value === null) return value;
  if (levelsLeft === 0) throw new RangeError('Nested too deeply');
  if (Array.isArray(value)) return value.map((item) => clean(item, levelsLeft - 1));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [wellFormed(key), clean(item, levelsLeft - 1)]),
  );
}
