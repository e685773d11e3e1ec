import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import {
  identify,
  isNewerBuild,
  leaveStopNote,
  readLiveRecord,
  readRecord,
  readStopNote,
  recordPath,
  resetStopNote,
  signalProcess,
  writeRecord,
} from './gateway-record';

const dataDir = mkdtempSync(join(tmpdir(), 'coppice-record-'));
const home = { dataDir, configDir: dataDir, stateDir: dataDir };
afterAll(() => rmSync(dataDir, { recursive: true }));

const recordOf = (identity) => ({ ...identity, mode: 'embedded', phase: 'ready', services: [] });
const startProcess = () => spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] });

test('a record is live for as long as its process runs', async () => {
  const child = startProcess();
  const record = recordOf(identify(child.pid));
  writeRecord(home, record);
  expect(readLiveRecord(home)).toEqual(record);

  signalProcess(record, 'SIGKILL');
  await once(child, 'exit');
  expect(readLiveRecord(home)).toBeUndefined();
  expect(readRecord(home)).toEqual(record);
});

test('a record whose pid another process has now is stale, and that process is not signalled', async () => {
  const bystander = startProcess();
  const record = recordOf({ pid: bystander.pid, started: 'in an earlier boot' });
  writeRecord(home, record);
  expect(readLiveRecord(home)).toBeUndefined();

  signalProcess(record, 'SIGKILL');
  bystander.stdin.end();
  expect(await once(bystander, 'exit')).toEqual([0, null]);
});

test.each([0, -1, 1.5, NaN])('%s names no process, and so no group of them', (pid) => {
  expect(identify(pid)).toBeUndefined();
});

test.each(['', '{"pid":', 'null', '[]', '{"services":[]}'])(
  'the damaged record %j counts as none',
  (text) => {
    writeFileSync(recordPath(home), text);
    expect(readLiveRecord(home)).toBeUndefined();
  },
);

test.each([
  ['0.10.0', 1, '0.9.0', 2, true],
  ['0.9.0', 2, '0.10.0', 1, false],
  ['1.0.0', 2, '1.0.0', 1, true],
  ['1.0.0', 1, '1.0.0', 1, false],
])('%s built at %d is newer than %s built at %d: %s', (version, builtAtMs, otherVersion, otherMs, newer) => {
  expect(isNewerBuild({ version, builtAtMs }, { version: otherVersion, builtAtMs: otherMs })).toBe(newer);
});

test('a stop note stays until it is reset', () => {
  resetStopNote(home);
  leaveStopNote(home, 'The disk is full.');
  expect(readStopNote(home)).toBe('The disk is full.');
  resetStopNote(home);
  expect(readStopNote(home)).toBeUndefined();
});
