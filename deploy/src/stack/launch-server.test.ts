import { expect, test } from 'vitest';
import { levelOf } from './launch-server';

test.each([
  ['debug', 'LOG:  database system is ready to accept connections'],
  ['debug', 'ERROR:  new row for relation "sessions" violates check constraint "sessions_change_is_current"'],
  [
    'debug',
    'ERROR:  insert or update on table "hosts" violates foreign key constraint "hosts_token_name_fkey"',
  ],
  ['warn', 'ERROR:  could not extend file "base/5/16384": No space left on device'],
  ['warn', 'FATAL:  password authentication failed for user "coppice"'],
])('%s: %s', (level, line) => {
  expect(levelOf(`2026-01-01 00:00:00.000 UTC [42] ${line}`)).toBe(level);
});
