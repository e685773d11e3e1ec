import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { enumNames, enumValue } from '@coppice/protocol';
import { DOMAIN_RULE, parseDomain } from '@coppice/tools/domain';
import { z } from 'zod';
import { CODEX_TOKEN_VARIABLE } from '../codex/token';

const lowercase = (value: unknown): unknown => (typeof value === 'string' ? value.toLowerCase() : value);

export function oneOf<const Name extends string>(names: readonly Name[]): z.ZodType<Name> {
  return z.preprocess(lowercase, z.enum(names, `must be one of: ${names.join(', ')}`));
}

export function protoEnum<E extends Record<string, number>>(values: E): z.ZodType<E[keyof E]> {
  return oneOf(enumNames(values)).transform((name) => enumValue(values, name) as E[keyof E]);
}

export function wholeNumber(min: number, max: number): z.ZodType<number> {
  const error = `must be a whole number from ${min} to ${max}`;
  const number = z
    .number(error)
    .refine((value) => Number.isInteger(value) && value >= min && value <= max, error);
  return z.preprocess(
    (value) => (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value),
    number,
  );
}

/** It may have a fraction. */
export function amount(unit: string): z.ZodType<number> {
  const error = `must be a number of ${unit}, from 0 to 1000000`;
  return z.preprocess(
    (value) => (typeof value === 'string' && /^\d*\.?\d+$/.test(value) ? Number(value) : value),
    z.number(error).min(0, error).max(1_000_000, error),
  );
}

export function text(what: string, pattern = /\S/): z.ZodString {
  return z.string(`must be ${what}`).trim().regex(pattern, `must be ${what}`);
}

export const variableName = text(
  'the name of an environment variable, such as MY_API_KEY',
  /^[A-Za-z_][A-Za-z0-9_]*$/,
).refine(
  (name) => name !== CODEX_TOKEN_VARIABLE,
  `can't be ${CODEX_TOKEN_VARIABLE}: a login goes to ChatGPT alone`,
);

export const HEADER_NAME = { pattern: /^[\w-]+$/, rule: 'letters, digits, - and _' };

/** A map whose keys the user chooses. */
export function namedMap<Value extends z.ZodType>(
  keys: { pattern: RegExp; rule: string },
  value: Value,
): z.ZodDefault<z.ZodRecord<z.ZodString, Value>> {
  const error = (issue: { code?: string }): string =>
    issue.code === 'invalid_key'
      ? `is not a valid name: use ${keys.rule}`
      : 'must be a map of names to values';
  return z.record(z.string().regex(keys.pattern), value, { error }).default(() => ({}));
}

const PATH_RULE = 'must be an absolute path, or one that starts with ~/';

export const absolutePath = z
  .string(PATH_RULE)
  .regex(/^(\/|~\/|~$)/, PATH_RULE)
  .transform((path) => resolve(path.replace(/^~/, homedir)));

export const domain = text(DOMAIN_RULE).refine(
  (value) => parseDomain(value) !== undefined,
  `must be ${DOMAIN_RULE}`,
);
