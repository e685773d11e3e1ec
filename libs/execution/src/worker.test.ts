import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { silentLogger } from '@coppice/runtime';
import { expect, test, vi } from 'vitest';
import { checkSpace, persist } from './worker';

test('runs that wait for space are counted apart, though their sessions gave them the same id', async () => {
  const worker = { bus: { publish: vi.fn() }, log: silentLogger, runsAwaitingSpace: new Set() };
  const commit = () => Promise.reject(new CoppiceError(ProblemCode.STORAGE_FULL, 'Full.'));
  const [first, second] = ['a', 'b'].map((sessionId) => {
    const stop = new AbortController();
    const waiting = persist(worker, { sessionId, runId: 'nightly' }, commit, stop.signal);
    return () => (stop.abort(), expect(waiting).rejects.toThrow('aborted'));
  });
  await vi.waitFor(() => expect(worker.bus.publish).toHaveBeenCalled());

  expect(() => checkSpace(worker)).toThrow('2 runs wait');
  await first();
  expect(() => checkSpace(worker)).toThrow('1 run waits');
  await second();
  expect(() => checkSpace(worker)).not.toThrow();
});
