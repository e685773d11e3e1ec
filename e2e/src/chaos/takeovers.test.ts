import { RunState } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { delaysAfterKillsMs } from './takeovers';

const { RUNNING, QUEUED } = RunState;
const at = (atMs, state, executionId) => ({
  atMs,
  event: { change: { $case: 'run', run: { state, executionId } } },
});
const session = (...seen) => ({ watchers: [{ seen }] });

test('a delay counts from the kill, however long it is, and only for runs that fell silent with it', () => {
  const faults = [{ fault: { action: 'kill', target: 'turn-runner' }, atMs: 5000 }];
  const sessions = [
    session(at(4000, RUNNING, 'dead'), at(15_000, RUNNING, 'next')),
    session(at(4000, RUNNING, 'dead'), at(95_000, RUNNING, 'next')),
    session(at(4000, RUNNING, 'polite'), at(6000, QUEUED, 'polite'), at(7000, RUNNING, 'next')),
    session(
      at(4000, RUNNING, 'frozen later'),
      at(30_000, RUNNING, 'frozen later'),
      at(41_000, RUNNING, 'next'),
    ),
  ];
  expect(delaysAfterKillsMs({ faults, sessions })).toEqual([10_000, 90_000]);
});
