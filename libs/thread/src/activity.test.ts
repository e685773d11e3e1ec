import { RetryWait } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { outageText } from './activity';

test("a wait's times have their date only if that isn't the reader's today", () => {
  const wait = RetryWait.create({
    retryAt: new Date('2026-03-01T21:05:00Z'),
    giveUpAt: new Date('2026-03-02T09:00:00Z'),
  });
  const now = new Date('2026-03-01T21:00:00Z');
  expect(['Europe/Berlin', 'Asia/Tokyo'].map((zone) => outageText(wait, now, zone))).toEqual([
    'Waiting for the provider: next try at 22:05, giving up at 2026-03-02 10:00',
    'Waiting for the provider: next try at 06:05, giving up at 18:00',
  ]);
});
