import { describeError } from '@coppice/protocol';
import { jsonLimitPassed } from '@coppice/thread';
import { z } from 'zod';

const MAX_PROBLEMS = 10;

/** Text that is handed to the operating system, where a NUL would end it. */
export const systemText: z.ZodString = z
  .string()
  .refine((text) => !text.includes('\0'), 'must not contain a NUL character');

export const pathText: z.ZodString = systemText.max(4096);

export function parseArguments<Schema extends z.ZodObject>(json: string, schema: Schema): z.output<Schema> {
  // Some providers send null for each optional argument that the model left out.
  const given = Object.entries(parseObject(json)).filter(([, value]) => value !== null);
  const parsed = schema.safeParse(Object.fromEntries(given));
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues
    .slice(0, MAX_PROBLEMS)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  const names = Object.keys(schema.shape).join(', ');
  throw new Error(`Invalid arguments. ${problems.join('. ')}. This tool takes: ${names}.`);
}

export function parseObject(json: string): object {
  if (json.trim() === '') return {};
  const limit = jsonLimitPassed(json);
  if (limit) throw new Error(`The arguments have more than ${limit}.`);
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    throw new Error(
      `The arguments aren't valid JSON: ${describeError(error)}. If they were cut off, send less in one call.`,
      { cause: error },
    );
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new Error('The arguments must be a JSON object.');
  }
  return value;
}
