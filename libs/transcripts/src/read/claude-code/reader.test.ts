import { expect, test } from 'vitest';
import { CLAUDE, claude } from '../../../test/samples';
import { jsonLines, read, readPath, saved, threadOf } from '../../../test/read';

const THREAD = [
  'user: look',
  'model: thinks, call x, call y, call z',
  'Read x.ts: in x',
  'Read z.ts: in z',
  'Read y.ts: in y',
  'model: done',
];
const threadAfter = async (...more) => threadOf(await read([...CLAUDE, ...more]));

test('the pieces of a reply are one, and all of its parallel results are on the thread', async () => {
  const reading = await read(CLAUDE);
  expect(threadOf(reading)).toEqual(THREAD);
  expect(reading.entries[3]).toMatchObject({
    aliases: ['b1', 'b2', 'b3', 'b4'],
    body: {
      kind: { assistantMessage: { model: 'anthropic/opus', usage: { inputTokens: 7, outputTokens: 30 } } },
    },
  });
  expect(reading.end.title).toBe('Of this file');
});

test('a prompt that was edited is a branch, but a late error or a copied record is not', async () => {
  expect(await threadAfter(claude.user('d', 'c', 'typo'), claude.user('e', 'c', 'meant'))).toEqual([
    ...THREAD,
    'user: meant',
  ]);
  const late = claude.record('late', 'a', { type: 'system', subtype: 'api_error' });
  expect(await threadAfter(late, claude.user('d', 'late', 'next'))).toEqual([...THREAD, 'user: next']);
  expect(await threadAfter(claude.user('a', null, 'copy'), claude.user('d', 'c', 'next'))).toEqual([
    ...THREAD,
    'user: next',
  ]);
});

test('a compaction stays on the thread, even where the next record passes it by', async () => {
  const compactMetadata = { preTokens: 9, preservedSegment: { headUuid: 'c' } };
  const reading = await read([
    ...CLAUDE,
    claude.record('k', null, {
      type: 'system',
      subtype: 'compact_boundary',
      logicalParentUuid: 'c',
      compactMetadata,
    }),
    claude.user('s', 'k', 'so far', { isCompactSummary: true }),
    claude.user('d', 'c', 'next'),
  ]);
  expect(threadOf(reading)).toEqual([...THREAD, 'summary: so far', 'user: next']);
  expect(reading.entries.at(-2)).toMatchObject({
    referredAlias: 'c',
    body: { kind: { compaction: { tokensBefore: 9 } } },
  });
});

test('only what the user typed is a prompt', async () => {
  const thread = await threadAfter(
    claude.user('d', 'c', '<bash-input>ls</bash-input>'),
    claude.user('e', 'd', 'a caveat', { isMeta: true }),
    claude.user('sub', null, "a subagent's task", { isSidechain: true }),
    claude.user('f', 'e', '[Request interrupted by user]'),
    claude.record('g', 'f', {
      type: 'attachment',
      attachment: { type: 'queued_command', prompt: 'and this' },
    }),
  );
  expect(thread.slice(THREAD.length)).toEqual([
    'shell: <bash-input>ls</bash-input>',
    'context: a caveat',
    'runCutShort',
    'user: and this',
  ]);
});

test("a subagent's file and a fork's are sessions of their own", async () => {
  const subagent = await read([claude.user('a', null, 'task', { isSidechain: true, agentId: 'ab12' })]);
  expect(subagent.transcript).toMatchObject({ id: 'agent-ab12-claude-session', isSpawned: true });
  expect(threadOf(subagent)).toEqual(['user: task']);
  const id = '0b1c2d3e-0000-4000-8000-000000000001';
  expect((await readPath(saved(jsonLines(CLAUDE), `${id}.jsonl`))).transcript.id).toBe(id);
});
