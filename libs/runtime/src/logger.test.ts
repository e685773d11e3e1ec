import { expect, test } from 'vitest';
import { createLogger } from './logger';

test('writes one JSON line a record, from the chosen level up', () => {
  process.env.COPPICE_LOG_LEVEL = ' WARN\r';
  const lines = [];
  const log = createLogger('gateway', { write: (line) => void lines.push(line) });
  log.info('hidden');
  log.warn({ title: 'a\nb\x1b[2J' }, 'shown');
  expect(lines).toEqual([expect.stringMatching(/^[ -~]+\n$/)]);
  expect(JSON.parse(lines[0])).toEqual({
    level: 'warn',
    time: expect.stringMatching(/^\d{4}-.*Z$/),
    pid: process.pid,
    name: 'gateway',
    title: 'a\nb\x1b[2J',
    msg: 'shown',
  });
});

test('refuses an unknown level by name', () => {
  process.env.COPPICE_LOG_LEVEL = 'loud';
  expect(() => createLogger('gateway')).toThrow('COPPICE_LOG_LEVEL is "loud". Use one of trace, debug,');
});
