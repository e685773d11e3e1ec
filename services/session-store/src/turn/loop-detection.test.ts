import { CallHistory, ToolResult, ToolStatus } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { callDigest, closeRound, withResult } from './loop-detection';

const ok = (subject, result = {}) => ({ toolName: 'bash', subject, status: ToolStatus.OK, ...result });
const failing = (subject, result = {}) => ok(subject, { status: ToolStatus.ERROR, ...result });
const job = (state) => ok('read job-1', { toolName: 'job', text: `[job-1: ${state}]` });
const cycle =
  (...rounds) =>
  (index) =>
    rounds[index % rounds.length];

/** Plays up to 100 rounds, and tells after which of them there was a note or a stop. */
function play(roundAt) {
  const seen = [];
  let history;
  for (let index = 0; index < 100; index++) {
    for (const result of [roundAt(index)].flat()) {
      const call = { name: result.toolName, arguments: JSON.stringify({ command: result.subject }) };
      history = withResult(history, callDigest(call), ToolResult.create(result));
    }
    const verdict = closeRound(history);
    history = CallHistory.decode(CallHistory.encode(verdict.history).finish());
    expect(history.rounds.length).toBeLessThanOrEqual(3);
    if (verdict.note) seen.push(`note ${index + 1}`);
    if (verdict.problem) return [...seen, `stop ${index + 1}`];
  }
  return seen;
}

test.each([
  ['a failing call', cycle(failing('a')), 4, 8],
  ['a denied call', cycle(ok('a', { status: ToolStatus.DENIED })), 4, 8],
  ['a call that succeeds', cycle(ok('a')), 10, 20],
  ['a cycle of two with a failure', cycle(ok('a'), failing('b')), 8, 16],
  ['a cycle of three', cycle(ok('a'), ok('a'), ok('b')), 30, 60],
  ['calls side by side, in any order', cycle([ok('a'), failing('b')], [failing('b'), ok('a')]), 4, 8],
  ['many copies of a call in each reply', cycle(Array(10).fill(failing('a'))), 4, 8],
  ['a failure that tells its time', (n) => failing('a', { text: `09:00:1${n} took 0.${n}s` }), 4, 8],
  ['a command that fails before its sleep', cycle(failing('cd x && sleep 5', { durationMs: 9 })), 4, 8],
  ['reading a job that has ended', cycle(job('Exit code 0.')), 10, 20],
  ['a loop that begins late', (n) => failing(`${Math.min(n, 50)}`), 54, 58],
])('%s draws a note, and then a stop', (_, roundAt, noteAt, stopAt) => {
  expect(play(roundAt)).toEqual([`note ${noteAt}`, `stop ${stopAt}`]);
});

test.each([
  ['a call whose result changes', (n) => failing('test', { text: `${100 - n} failed` })],
  ['a failing test between different edits', (n) => (n % 2 ? failing('test') : ok(`edit ${n}`))],
  ['reading a job that runs', cycle(job('Running.'))],
  ['polling with sleep', cycle(failing('sleep 2; test -f done', { durationMs: 2010 }))],
  ['a check between sleeps', cycle(failing('test -f done'), ok('sleep 0.5', { durationMs: 510 }))],
])('%s is no loop', (_, roundAt) => {
  expect(play(roundAt)).toEqual([]);
});

test('calls are told apart by their tool and arguments, and not by how those are spelled', () => {
  const digest = callDigest({ id: '1', name: 'read', arguments: '{"path":"a","offset":1}' });
  expect(callDigest({ id: '2', name: 'read', arguments: '{ "offset": 1, "path": "a" }' })).toBe(digest);
  expect(callDigest({ id: '1', name: 'read', arguments: '{"path":"a","offset":2}' })).not.toBe(digest);
  expect(callDigest({ id: '1', name: 'grep', arguments: '{"path":"a","offset":1}' })).not.toBe(digest);
});
