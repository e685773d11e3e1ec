import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { rotateLog } from './bounded-log';

const dir = mkdtempSync(join(tmpdir(), 'coppice-log-'));
afterAll(() => rmSync(dir, { recursive: true }));

test("a long log's end is set aside, and its writer goes on in the emptied file", async () => {
  const path = join(dir, 'log');
  const writer = openSync(path, 'a');
  writeSync(writer, 'one two');
  await rotateLog(path, 9);
  writeSync(writer, ' three');
  await rotateLog(path, 9);
  writeSync(writer, 'four');
  closeSync(writer);
  expect([readFileSync(`${path}.1`, 'utf8'), readFileSync(path, 'utf8')]).toEqual(['two three', 'four']);
});
