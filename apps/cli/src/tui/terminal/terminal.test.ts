import { Run, RunState } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { notificationFor } from './terminal';

const lasting = (seconds, state, rest = {}) =>
  Run.create({ state, startedAt: new Date(0), endedAt: new Date(seconds * 1000), ...rest });

test('a long run is worth a notification when it ends, unless it was stopped', () => {
  const runs = [
    lasting(9, RunState.COMPLETED),
    lasting(10, RunState.COMPLETED),
    lasting(10, RunState.FAILED),
    lasting(10, RunState.INTERRUPTED, { stopRequested: true }),
  ];
  expect(runs.map((run) => notificationFor(run, undefined))).toEqual([
    undefined,
    'the turn has ended',
    'the turn failed',
    undefined,
  ]);
});

test('a question is told of once', () => {
  const run = Run.create({ question: { id: 'q' } });
  expect([notificationFor(run, undefined), notificationFor(run, 'q')]).toEqual([
    'the agent has a question',
    undefined,
  ]);
});
