import { gzipSync } from 'node:zlib';
import { makeTempDir } from '@coppice/testing';
import { expect, test } from 'vitest';
import { jsonLines, readPath, saved, threadOf } from '../../../test/read';
import { codex } from '../../../test/samples';

const [ROOT, FORK, NEXT] = ['a', 'b', 'c'].map((digit) => `${digit.repeat(8)}-0000-7000-8000-000000000000`);
const nameOf = (id) => `rollout-2026-01-02T03-04-05-${id}.jsonl`;

function rollout(id, history_base, ...prompts) {
  const records = [
    { type: 'session_meta', payload: { id, history_base } },
    ...prompts.map((text) => codex.said('user', text)),
  ];
  return records.map((record, at) => ({
    ...record,
    ordinal: at + (history_base?.end_ordinal_exclusive ?? 0),
  }));
}
const upTo = (thread_id, records, count) => ({
  thread_id,
  end_ordinal_exclusive: records[count - 1].ordinal + 1,
  end_byte_offset: jsonLines(records.slice(0, count)).length,
});

const root = rollout(ROOT, undefined, 'one', 'two', 'after the fork');
const fork = rollout(FORK, upTo(ROOT, root, 3), 'three');

async function readFork(folder, name = nameOf(FORK), records = fork) {
  const reading = await readPath(saved(jsonLines(records), name, folder));
  return [threadOf(reading).join(', '), ...reading.warnings.first.map(({ problem }) => problem)];
}

test.each([
  ['beside it', nameOf(ROOT), nameOf(FORK), jsonLines(root)],
  ['under another name', 'source.jsonl', 'fork.jsonl', jsonLines(root)],
  ['on another day of a copy', `2025/12/31/${nameOf(ROOT)}`, `2026/01/02/${nameOf(FORK)}`, jsonLines(root)],
  ['archived', `archived_sessions/${nameOf(ROOT)}`, `sessions/2026/01/02/${nameOf(FORK)}`, jsonLines(root)],
  ['gzipped', `${nameOf(ROOT)}.gz`, nameOf(FORK), gzipSync(jsonLines(root))],
  ['with other line ends', nameOf(ROOT), nameOf(FORK), jsonLines(root).replaceAll('\n', '\r\n'.repeat(200))],
  ['without ordinals', nameOf(ROOT), nameOf(FORK), jsonLines(root).replaceAll('"ordinal"', '"unknown"')],
])('a fork begins with its share of a source that is %s', async (_, sourceName, forkName, source) => {
  const folder = makeTempDir();
  saved(source, sourceName, folder);
  expect(await readFork(folder, forkName)).toEqual(['user: one, user: two, user: three']);
});

test('an end that is written as text counts too', async () => {
  const folder = makeTempDir();
  saved(jsonLines(root), nameOf(ROOT), folder);
  const heir = rollout(FORK, { thread_id: ROOT, end_ordinal_exclusive: '2' }, 'three');
  expect(await readFork(folder, nameOf(FORK), heir)).toEqual(['user: one, user: three']);
});

test("a thread's next file is followed through every file before it, each found by its own id", async () => {
  const folder = makeTempDir();
  const next = rollout(ROOT, upTo(ROOT, root, 2), 'two again', 'later');
  saved(jsonLines(root), nameOf(ROOT), folder);
  expect(await readFork(folder, nameOf(`${ROOT}_${NEXT}`), next)).toEqual([
    'user: one, user: two again, user: later',
  ]);
  expect(await readFork(folder, nameOf(FORK), rollout(FORK, upTo(NEXT, next, 2), 'three'))).toEqual([
    'user: one, user: two again, user: three',
  ]);
  expect(await readFork(folder)).toEqual(['user: one, user: two, user: three']);
});

test.each([
  ['missing', undefined, 'user: three', `is missing. Put rollout-*${ROOT}.jsonl beside it`],
  ['cut short', jsonLines(root.slice(0, 2)), 'user: one, user: three', 'which ends too soon'],
  ['damaged', jsonLines(root.with(1, '{"torn')), 'user: two, user: three', 'whose line 2 is not valid JSON'],
  ['compressed with zstd', Buffer.from('28b52ffd', 'hex'), 'user: three', 'Run unzstd'],
  [
    'its own heir',
    jsonLines(root.with(0, rollout(ROOT, upTo(FORK, fork, 2))[0]).slice(0, 1)),
    'user: three',
    'is missing',
  ],
])('a source that is %s is a warning', async (_, source, thread, warning) => {
  const folder = makeTempDir();
  if (source) saved(source, nameOf(ROOT), folder);
  expect((await readFork(folder)).slice(0, 2)).toEqual([thread, expect.stringContaining(warning)]);
});
