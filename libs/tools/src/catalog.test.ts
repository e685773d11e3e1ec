import { expect, test } from 'vitest';
import { STAY_QUIET } from './catalog';

test("a resident's note takes up to 2,000 characters, and a refusal names the limit", () => {
  const parse = (length) => STAY_QUIET.parse(JSON.stringify({ note: 'x'.repeat(length) }));
  expect(parse(2000).note).toHaveLength(2000);
  expect(() => parse(2001)).toThrow(/note.*\b2000\b/);
});
