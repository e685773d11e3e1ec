import { afterEach, expect, test, vi } from 'vitest';
import { within } from './within';

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

test("time in which the process was frozen doesn't count", async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date'] });
  let frozenMs = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => Date.now() + frozenMs);
  const onTimeUp = vi.fn();
  void within(5000, new Promise(() => undefined)).then(onTimeUp);
  frozenMs = 60_000;
  await vi.advanceTimersByTimeAsync(4900);
  expect(onTimeUp).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1200);
  expect(onTimeUp).toHaveBeenCalled();
});
