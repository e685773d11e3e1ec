import { Input, Queue, Session, SummaryReason } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { followUpsThatGoFirst } from './queue-selection';

const older = Input.create({ id: 'older', queue: Queue.FOLLOW_UP, submittedAt: new Date(1) });
const steering = Input.create({ id: 'steering', queue: Queue.STEERING, submittedAt: new Date(2) });

test.each([
  ['no run', undefined, [older]],
  ['a turn', {}, []],
  ['a turn that is being stopped', { stopRequested: true }, [older]],
  ['a compaction', { summary: { reason: SummaryReason.REQUESTED } }, [older]],
  ['a rewind', { rewind: {} }, [older]],
])('with %s, an older follow-up is listed where it will be delivered', (_name, activeRun, first) => {
  expect(followUpsThatGoFirst([steering, older], Session.create({ activeRun }))).toEqual(first);
});
