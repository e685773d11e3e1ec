import { expect, test } from 'vitest';
import { ASK_USER, EDIT, JOB, STAY_QUIET, TODO } from './catalog';

const times = (count, item) => Array(count).fill(item);

test.each([
  ['edits', 100, EDIT, (count) => ({ path: 'a', edits: times(count, { oldText: 'a', newText: 'b' }) })],
  ['choices', 9, ASK_USER, (count) => ({ question: 'Which?', choices: times(count, 'This') })],
  ['items', 50, TODO, (count) => ({ items: times(count, { text: 'Step', status: 'pending' }) })],
  ['note', 2000, STAY_QUIET, (count) => ({ note: 'x'.repeat(count) })],
  ['waitSeconds', 600, JOB, (count) => ({ action: 'read', id: 'job-1', waitSeconds: count })],
])('the argument %s takes up to %i, and a refusal names the limit', (name, limit, tool, argumentsOf) => {
  const parse = (count) => tool.parse(JSON.stringify(argumentsOf(count)));
  expect(parse(limit)).toMatchObject(argumentsOf(limit));
  expect(() => parse(limit + 1)).toThrow(new RegExp(`${name}.*\\b${limit}\\b`));
});
