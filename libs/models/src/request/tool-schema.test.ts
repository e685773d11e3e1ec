import { expect, test } from 'vitest';
import fc from 'fast-check';
import { portableSchema } from './tool-schema';

const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const [string, number] = [{ type: 'string' }, { type: 'number' }];

test.each([
  [
    'a reference to a sibling',
    object({ from: string, to: { $ref: '#/properties/from', description: 'Where to' } }),
    object({ from: string, to: { type: 'string', description: 'Where to' } }),
  ],
  [
    'a reference with escapes',
    object({ a: { $ref: '#/$defs/a~1b%20c' } }, { $defs: { 'a/b c': number }, $schema: 'draft-07' }),
    object({ a: number }),
  ],
  [
    'a reference to nothing, or elsewhere',
    object({ a: { $ref: '#/nope' }, b: { $ref: 'other.json' } }),
    object({ a: {}, b: {} }),
  ],
  ['a schema that holds itself', object({ child: { $ref: '#' } }), object({ child: { type: 'object' } })],
  [
    'tuples',
    object({
      a: { type: 'array', items: [number, number] },
      b: { type: 'array', prefixItems: [string, number], items: false },
    }),
    object({ a: { type: 'array', items: number }, b: { type: 'array', items: { anyOf: [string, number] } } }),
  ],
  ['an array of anything', object({ a: { type: 'array' } }), object({ a: { type: 'array', items: {} } })],
  [
    'older drafts',
    object({ a: { type: 'number', minimum: 1, exclusiveMinimum: true, required: true } }),
    object({ a: { type: 'number', minimum: 1, exclusiveMinimum: 1 } }),
  ],
  [
    'alternatives at the top',
    {
      oneOf: [object({ id: string }, { required: ['id'] }), object({ id: number, name: string })],
      allOf: [{ required: ['name'] }],
    },
    object({ id: { anyOf: [string, number] }, name: string }, { required: ['name'] }),
  ],
  [
    'a pattern',
    object({ a: { ...string, pattern: '\\d+' } }),
    object({ a: { ...string, description: 'It must match the pattern \\d+' } }),
  ],
  ['no properties', {}, object({})],
])('%s becomes what every provider takes', (_, schema, portable) => {
  expect(portableSchema(schema)).toEqual(portable);
});

test('properties and values that are named like keywords stay as they are', () => {
  const schema = object(
    { id: string, $ref: string, items: { const: { $ref: '#', items: [1] } } },
    { required: ['id'], additionalProperties: false },
  );
  expect(portableSchema(schema)).toEqual(schema);
});

test('references that double at each level stay small', () => {
  const levels = Array.from({ length: 30 }, (_, level) =>
    object({ a: { $ref: `#/$defs/${level + 1}` }, b: { $ref: `#/$defs/${level + 1}` } }),
  );
  expect(JSON.stringify(portableSchema({ $ref: '#/$defs/0', $defs: levels })).length).toBeLessThan(60_000);
});

test('any JSON gives the schema of an object', () => {
  const key = fc.constantFrom(
    '$ref',
    'items',
    'prefixItems',
    'properties',
    'anyOf',
    'allOf',
    'required',
    'type',
  );
  const values = [fc.constantFrom('#', '#/items', '#/properties/items', '#/%', 'array', true, null, 1)];
  fc.assert(
    fc.property(fc.object({ key, values }), (schema) => {
      expect(portableSchema(schema)).toMatchObject({ type: 'object', properties: {} });
    }),
    { seed: 1, numRuns: 300 },
  );
});
