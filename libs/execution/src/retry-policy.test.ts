import { ProblemCode } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { decidingFailure, planOutageWait, planRetry, soonestOutage } from './retry-policy';

const policy = { maxRetries: 3, baseDelayMs: 2000, maxDelayMs: 60_000 };
const clock = { now: new Date('2026-03-01T21:00:10Z'), timeZone: 'Europe/Berlin' };
const limited = (seconds) => ({
  problem: { code: ProblemCode.MODEL_RATE_LIMITED, message: 'Limited.', retryable: true },
  retryAfterMs: seconds * 1000,
});
const until = (time) =>
  `The provider asks you to wait until ${time} (Europe/Berlin). Continue then, or choose another model.`;

test('a wait of up to 15 minutes is waited out', () => {
  expect(planRetry(policy, 1, limited(900), clock)).toEqual({ delayMs: 900_000 });
});

test.each([
  [1, 3600, until('23:01 today')],
  [1, 7200, until('00:01 on 2026-03-02')],
  [1, 900_000, until('08:01 on 2026-03-12')],
  [1, 1e20, 'The provider asks for a wait of over a year. Choose another model.'],
  [4, 3600, until('23:01 today')],
  [4, 300, `Gave up after 4 tries. ${until('22:06 today')}`],
  [4, 0, 'Gave up after 4 tries. Wait a minute, then continue.'],
])('try %d with a Retry-After of %d s fails, and says when to go on', (attempt, seconds, advice) => {
  expect(planRetry(policy, attempt, limited(seconds), clock)).toEqual({
    giveUp: { ...limited(seconds).problem, message: `Limited. ${advice}` },
  });
});

test("one real model's long wait doesn't end the retries of another", () => {
  const refused = { problem: { code: ProblemCode.MODEL_AUTH, message: 'No.', retryable: false } };
  expect(decidingFailure([refused, limited(3600), limited(5)])).toEqual(limited(5));
  expect(decidingFailure([refused, limited(3600)])).toEqual(limited(3600));
  expect(decidingFailure([refused])).toEqual(refused);
});

describe('an unattended run', () => {
  const after = (seconds) => new Date(clock.now.getTime() + seconds * 1000);
  const giveUpAt = after(12 * 3600);

  test.each([
    [1, 0, undefined, { delayMs: 2000 }],
    [3, 60, undefined, { delayMs: 60_000 }],
    [1, 61, undefined, { delayMs: 61_000, giveUpAt }],
    [1, 5 * 3600, undefined, { delayMs: 5 * 3_600_000, giveUpAt }],
    [4, 0, undefined, { delayMs: 16_000, giveUpAt }],
    [2, 0, 900, { delayMs: 4000, giveUpAt: after(900) }],
    [2000, 0, 900, { delayMs: 300_000, giveUpAt: after(900) }],
    [100, 0, 7, { delayMs: 7000, giveUpAt: after(7) }],
  ])('after try %d, with a Retry-After of %d s and %s s left, waits', (attempt, seconds, left, plan) => {
    const last = left && { giveUpAt: after(left) };
    expect(planOutageWait(policy, attempt, limited(seconds), clock, last)).toEqual(plan);
  });

  test('gives up after 12 hours, and at once if the provider asks for more', () => {
    const said = 'Limited. An unattended run waits for at most 12 hours.';
    expect(planOutageWait(policy, 150, limited(0), clock, { giveUpAt: clock.now })).toMatchObject({
      giveUp: { message: `${said} Wait a minute, then continue.` },
    });
    expect(planOutageWait(policy, 1, limited(13 * 3600), clock, undefined)).toMatchObject({
      giveUp: { message: `${said} ${until('11:01 on 2026-03-02')}` },
    });
  });

  test('waits only for what time may end, and for the model that is back first', () => {
    const failure = (code, retryable) => ({ problem: { code, message: '', retryable } });
    const lasting = [
      failure(ProblemCode.MODEL_AUTH, false),
      failure(ProblemCode.MODEL_REFUSED, true),
      failure(ProblemCode.MODEL_UNAVAILABLE, false),
      failure(ProblemCode.NO_ANSWER, true),
    ];
    const usedUp = { ...failure(ProblemCode.MODEL_REFUSED, false), isUsageLimit: true, retryAfterMs: 1000 };
    expect(soonestOutage(lasting)).toBeUndefined();
    expect(soonestOutage([...lasting, limited(3600), usedUp])).toBe(usedUp);
  });
});
