import { expect, test } from 'vitest';
import fc from 'fast-check';
import { jsonLimitPassed } from './bounded-json';
import { callSubject } from './call-subject';
import { callInput } from './request/call-input';

const valuesIn = (value) =>
  typeof value === 'object' && value
    ? Object.values(value).reduce((sum, item) => sum + valuesIn(item), 1)
    : 1;

test('values are counted as a parser would find them', () => {
  const property = fc.property(fc.array(fc.jsonValue(), { minLength: 1 }), (value) => {
    const [json, count] = [JSON.stringify(value), valuesIn(value)];
    expect(jsonLimitPassed(json, count)).toBeUndefined();
    expect(jsonLimitPassed(json, count - 1)).toBe(`${count - 1} JSON values`);
  });
  fc.assert(property, { seed: 1 });
});

test("a call's arguments with too many values stay text", () => {
  const written = `{"path":"a.ts","more":[${'0,'.repeat(1_000_000)}0]}`;
  expect(Object.keys(callInput(written))).toEqual(['invalidArguments']);
  expect(callSubject({ arguments: written })).toMatch(/^\{"path"/);
});
