import { ToolStatus } from '@coppice/protocol';
import { makeTempDir } from '@coppice/testing';
import { expect, test } from 'vitest';
import { CODEX, codex } from '../../../test/samples';
import { jsonLines, read, readPath, saved, threadOf } from '../../../test/read';

const THREAD = [
  'context: <environment_context>here</environment_context>',
  'user: look',
  'model: thinks, call x, call y',
  'shell make: no rule\n[Exit code 2.]',
  'apply_patch a patch: patched',
  'model: done',
];

test('items are grouped into replies, and their echoes add no message', async () => {
  const reading = await read(CODEX);
  const all = (name) => reading.entries.flatMap(({ body }) => body.kind[name] ?? []);
  expect(threadOf(reading)).toEqual(THREAD);
  expect(all('assistantMessage')[0]).toMatchObject({
    model: 'openai/gpt',
    usage: { inputTokens: 6, cacheReadTokens: 4 },
  });
  expect(all('toolResult').map(({ status }) => status)).toEqual([ToolStatus.ERROR, ToolStatus.OK]);
});

test('turns that were rolled back are a branch', async () => {
  const turn = (text) => [codex.said('user', text), codex.said('assistant', `re: ${text}`)];
  const back = codex.event({ type: 'thread_rolled_back', num_turns: 2 });
  const reading = await read([...CODEX, ...turn('two'), ...turn('three'), back, ...turn('four')]);
  expect(threadOf(reading)).toEqual([...THREAD, 'user: four', 'model: re: four']);
});

test('the messages that a compaction kept are part of its summary', async () => {
  const replacement_history = ['look', 'Summary: so far'].map((text) => codex.said('user', text).payload);
  const reading = await read([
    ...CODEX,
    { type: 'compacted', payload: { message: 'so far', replacement_history } },
  ]);
  expect(threadOf(reading)).toEqual([
    ...THREAD,
    'summary: so far\n\n## Messages that were kept\n\nuser: look',
  ]);
});

const mail = { author: '/root/tests', recipient: '/root' };
const answer = (...content) => codex.item({ type: 'agent_message', ...mail, content });
const PASSED = answer({ type: 'input_text', text: 'All pass' });

test.each([
  [PASSED, 'All pass'],
  [{ type: 'inter_agent_communication', payload: { ...mail, content: 'All pass' } }, 'All pass'],
  [
    answer({ type: 'encrypted_content', encrypted_content: 'gAAA' }),
    "[Encrypted, in a form that only Codex's provider can read.]",
  ],
])("another agent's message is a note, between the replies around it: %j", async (record, text) => {
  const reading = await read([...CODEX, record, codex.said('assistant', 'good')]);
  expect(threadOf(reading)).toEqual([...THREAD, `agent: From /root/tests to /root:\n${text}`, 'model: good']);
});

test("another agent's message counts as a turn in a rollback, and is kept by a compaction", async () => {
  const back = codex.event({ type: 'thread_rolled_back', num_turns: 1 });
  const compacted = {
    type: 'compacted',
    payload: { message: 'so far', replacement_history: [PASSED.payload] },
  };
  expect(threadOf(await read([...CODEX, PASSED, back, compacted]))).toEqual([
    ...THREAD,
    'summary: so far\n\n## Messages that were kept\n\nFrom /root/tests to /root:\nAll pass',
  ]);
});

test('the oldest format has no envelopes', async () => {
  const header = { id: 'old', timestamp: '2025-05-01T00:00:00Z', instructions: null };
  const reading = await read([header, { record_type: 'state' }, codex.said('user', 'look').payload]);
  expect([reading.transcript.format, ...threadOf(reading)]).toEqual(['codex', 'user: look']);
});

test("the title is the latest in Codex's index", async () => {
  const home = makeTempDir();
  const names = [
    ['codex-thread', 'First'],
    ['codex-thread', 'Latest'],
    ['other', 'codex-thread'],
  ];
  saved(jsonLines(names.map(([id, thread_name]) => ({ id, thread_name }))), 'session_index.jsonl', home);
  expect((await readPath(saved(jsonLines(CODEX), 'sessions/2026/01/02/r.jsonl', home))).end.title).toBe(
    'Latest',
  );
});
