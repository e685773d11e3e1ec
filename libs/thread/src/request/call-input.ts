import { LIMITS } from '@coppice/protocol';
import { wellFormed } from './model-text';

/** Arguments that aren't a JSON object are shown as text inside one, so that the model can see its mistake. */
export function callInput(written: string): Record<string, unknown> {
  if (written.trim() === '') return {};
  return parseObject(written) ?? { invalidArguments: wellFormed(written) };
}

function parseObject(written: string): Record<string, unknown> | undefined {
  if (!written.trimStart().startsWith('{')) return undefined;
  try {
    return clean(JSON.parse(written), 1) as Record<string, unknown>;
  } catch {
    return undefined;
  }
}

function clean(value: unknown, depth: number): unknown {
  if (typeof value === 'string') return wellFormed(value);
  if (typeof value !== 'object' || value === null) return value;
  if (depth > LIMITS.jsonNesting) throw new RangeError('Nested too deeply');
  if (Array.isArray(value)) return value.map((item) => clean(item, depth + 1));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [wellFormed(key), clean(item, depth + 1)]),
  );
}
