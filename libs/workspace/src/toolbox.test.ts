import { rmSync } from 'node:fs';
import { ToolStatus } from '@coppice/protocol';
import { BUILT_IN_TOOLS, coerceToSchema, findRuleFault } from '@coppice/tools';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { Workspace } from './workspace.test-support';

let space;
beforeEach(() => void (space = new Workspace()));
afterEach(() => space.remove());

test('tools are defined in a fixed order, as plain object schemas', () => {
  const definitions = BUILT_IN_TOOLS.map(({ definition }) => definition);
  expect(definitions.map(({ name }) => name)).toEqual(
    'read write edit bash job grep find git ask_user task recall remember todo web_fetch tasks'.split(' '),
  );
  expect(Object.keys(definitions[2].parameters).sort()).toEqual([
    'additionalProperties',
    'properties',
    'required',
    'type',
  ]);
  expect(definitions[2].parameters.required).toEqual(['path']);
});

test('a rule can name each tool', () => {
  const faults = BUILT_IN_TOOLS.map(({ definition: { name: toolName } }) =>
    findRuleFault({ toolName, commandPrefix: '', path: '' }),
  );
  expect(faults.filter(Boolean)).toEqual([]);
});

test.each([
  ['cut-off JSON', '{"path": "a', "aren't valid JSON"],
  ['a list', '[]', 'must be a JSON object'],
  ['nothing', '', 'path: Invalid input'],
  ['a wrong name', '{"file": "a"}', 'This tool takes: path, offset, limit'],
  ['a word for a number', '{"path": "a", "limit": "two"}', 'limit: Invalid input'],
  ['a NUL', '{"path": "a\\u0000"}', 'must not contain a NUL'],
  ['deep nesting', `{"path": ${'['.repeat(100_000)}`, 'more than 256 levels'],
])('arguments with %s are refused', async (_, json, message) => {
  expect(await space.prepare('read', json)).toMatchObject({
    kind: 'refused',
    result: {
      callId: 'call',
      toolName: 'read',
      status: ToolStatus.ERROR,
      text: expect.stringContaining(message),
    },
  });
});

test('brackets in a string are no nesting, and null is no value', async () => {
  await space.call('write', { path: 'a', content: `\\"${'['.repeat(300)}` });
  expect((await space.call('read', { path: 'a', offset: null })).text).toBe(`1\t\\"${'['.repeat(300)}`);
});

test('a number or a boolean may come as a string, and a string stays one', async () => {
  space.put({ 2: 'true\ntrue\n' });
  await space.call('edit', { path: '2', oldText: 'true', newText: '1.0', all: 'true' });
  expect((await space.call('read', { path: '2', offset: '2', limit: '1' })).text).toBe('2\t1.0');
  expect((await space.call('edit', { path: '2', oldText: '1', newText: '', all: 'False' })).text).toContain(
    'occurs 2 times',
  );
});

test.each([
  ['["a"]', { type: 'array', items: { type: 'string' } }, ['a']],
  [
    '{"n": ["1.5"]}',
    { type: 'object', properties: { n: { type: 'array', items: { type: 'number' } } } },
    { n: [1.5] },
  ],
  ['7', { anyOf: [{ type: 'integer' }, { type: 'null' }] }, 7],
  ['7', { type: ['integer', 'string'] }, '7'],
  ['7', { anyOf: [{ type: 'integer' }, { $ref: '#/$defs/id' }] }, '7'],
  ['', { type: 'integer' }, ''],
  ['0755', { type: 'integer' }, '0755'],
  ['9007199254740993', { type: 'integer' }, '9007199254740993'],
  ['[a', { type: 'array' }, '[a'],
])('%j for the schema %j is %j', (value, schema, coerced) => {
  expect(coerceToSchema(value, schema)).toEqual(coerced);
});

test("a tool outside the session's set can't be called", async () => {
  space.scope = { ...space.scope, tools: { names: ['read'] } };
  expect((await space.call('bash', { command: 'true' })).text).toBe(
    'This session has no tool named "bash". Its tools: read.',
  );
});

const times = (count, make) => Array.from({ length: count }, (_, index) => make(`item ${index}`));

test.each([
  ['edit', 100, (count) => ({ path: 'a', edits: times(count, (oldText) => ({ oldText, newText: '' })) })],
  ['ask_user', 9, (count) => ({ question: 'Which?', choices: times(count, String) })],
  ['todo', 50, (count) => ({ items: times(count, (text) => ({ text, status: 'pending' })) })],
  ['job', 600, (waitSeconds) => ({ action: 'list', waitSeconds })],
])('%s takes an argument up to its limit of %i, and names that past it', async (name, limit, argumentsOf) => {
  const refusalOf = async (count) => (await space.prepare(name, argumentsOf(count))).result?.text ?? '';
  expect(await refusalOf(limit)).not.toContain('Too big');
  expect(await refusalOf(limit + 1)).toMatch(new RegExp(`Too big.*<=${limit}\\b`));
});

test('a missing directory is named', async () => {
  rmSync(space.cwd, { recursive: true });
  expect((await space.call('write', { path: 'a', content: '' })).text).toContain(
    `${space.cwd} doesn't exist`,
  );
});

test('ask_user is a clarification', async () => {
  expect(
    await space.prepare('ask_user', { question: 'Which?', choices: ['This\none', 'That', 'That'] }),
  ).toEqual({
    kind: 'clarification',
    clarification: { question: 'Which?', choices: ['This one', 'That'] },
  });
});

test('only write, edit, bash, remember, web_fetch and stopping a job may change something', async () => {
  space.put({ a: 'x' });
  const calls = [
    ['write', { path: 'b', content: '' }],
    ['edit', { path: 'a', oldText: 'x', newText: 'y' }],
    ['bash', { command: 'true' }],
    ['job', { action: 'stop', id: 'x' }],
    ['remember', { text: 'x' }],
    ['web_fetch', { url: 'http://docs.test' }],
    ['recall', { query: 'x' }],
    ['todo', { items: [] }],
    ['job', { action: 'list' }],
    ['read', { path: 'a' }],
    ['grep', { pattern: 'x' }],
    ['find', {}],
    ['git', { command: 'status' }],
  ];
  const prepared = await Promise.all(calls.map(([name, args]) => space.prepare(name, args)));
  expect(prepared.map((call) => call.mayChangeSomething)).toEqual(calls.map((_, index) => index < 6));
  expect(space.text('a')).toBe('x');
});

test('a call that is stopped before it starts changes nothing', async () => {
  space.put({ a: 'old' });
  await space.call('read', { path: 'a' });
  const result = await space.call('write', { path: 'a', content: 'new' }, { signal: AbortSignal.abort() });
  expect([result.status, space.text('a')]).toEqual([ToolStatus.STOPPED, 'old']);
});

test("a stop doesn't wait for a call that changes nothing", async () => {
  space.put({ 'a.png': Buffer.from('89504e470d0a1a0a', 'hex') });
  const stop = new AbortController();
  let endRead;
  const saveBlob = () => new Promise((_, reject) => ((endRead = reject), stop.abort()));
  const result = await space.call('read', { path: 'a.png' }, { signal: stop.signal, saveBlob });
  // Until then the read holds its file open.
  endRead(new Error('Stopped'));
  expect(result.status).toBe(ToolStatus.STOPPED);
});
