import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { expect, test, vi } from 'vitest';
import { retryWhileUnavailable } from './retry';

const outage = new CoppiceError(ProblemCode.UNAVAILABLE, 'The store is down.');

test('repeats through an outage', async () => {
  const work = vi.fn().mockRejectedValueOnce(outage).mockRejectedValueOnce(outage).mockResolvedValue('done');
  expect(await retryWhileUnavailable(work)).toBe('done');
});

test('repeats nothing else', async () => {
  const overloaded = new CoppiceError(ProblemCode.MODEL_UNAVAILABLE, 'Overloaded.');
  await expect(retryWhileUnavailable(vi.fn().mockRejectedValueOnce(overloaded))).rejects.toBe(overloaded);
});

test('tries once in spite of an abort, and then gives the cause', async () => {
  const work = vi.fn().mockRejectedValue(outage);
  await expect(retryWhileUnavailable(work, AbortSignal.abort())).rejects.toBe(outage);
  expect(work).toHaveBeenCalledTimes(1);
});
