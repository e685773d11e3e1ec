import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { makeTempDir } from '@coppice/testing';
import { expect, test } from 'vitest';
import { IMAGE, PI, pi } from '../../../test/samples';
import { jsonLines, read, readPath, saved, sha256, threadOf } from '../../../test/read';

test('branches, labels, summaries, images and unknown records come along', async () => {
  const reading = await read(PI);
  const entry = (id) => reading.entries.find(({ aliases }) => aliases[0] === id);

  expect(threadOf(reading)).toEqual([
    'user: look',
    'model: thinks, call c1',
    'read a.ts: one',
    'branchSummary',
    'label',
    'shell: $ make\nno rule\n[Exit code 2.]',
    'summary: so far',
  ]);
  expect(['d', 'e', 'h'].map((id) => entry(id).referredAlias)).toEqual(['left', 'a', 'f']);
  expect(reading.blobs.get(entry('a').body.kind.userMessage.attachments[0].blob.sha256)).toEqual(IMAGE);
  expect(entry('b').body.kind.assistantMessage).toMatchObject({
    model: 'other/big',
    usage: { inputTokens: 5, costUsd: 0.5 },
  });
  expect(entry('m').body.kind.foreignRecord.type).toBe('model_change');
  expect(JSON.parse(entry('g').body.kind.foreignRecord.line)).toEqual(PI[9]);
  expect(reading).toMatchObject({
    transcript: { format: 'pi', id: 'pi-session', cwd: '/project' },
    end: { title: 'Named' },
  });
  expect(reading.warnings.count).toBe(0);
});

test('numbers in quotes are read, and other text is 0', async () => {
  const usage = { input: '1200', output: 'many', cacheRead: '-3', cost: { total: '0.25' } };
  const reply = { type: 'message', message: { role: 'assistant', content: 'Done', usage } };
  const { entries } = await read([{ type: 'session', id: 'quoted' }, reply]);
  expect(entries[0].body.kind.assistantMessage.usage).toMatchObject({
    inputTokens: 1200,
    outputTokens: 0,
    cacheReadTokens: 0,
    costUsd: 0.25,
  });
});

test('version 1 is a chain, whose indexes count parsed records from the header', async () => {
  const said = (content) => ({ type: 'message', message: { role: 'user', content } });
  const compaction = { type: 'compaction', summary: 's', firstKeptEntryIndex: 2 };
  const hook = { type: 'message', message: { role: 'hookMessage', customType: 'lint', content: 'clean' } };
  const records = [{ type: 'session', id: 'old' }, said('one'), '{torn', said('two'), compaction, hook];
  const reading = await read(records);

  expect(threadOf(reading)).toEqual(['user: one', 'user: two', 'summary: s', 'lint: clean']);
  const named = reading.entries.filter(({ aliases }) => aliases.includes(reading.entries[2].referredAlias));
  expect(named).toEqual([reading.entries[1]]);
  const withSlot = await read([{ type: 'title', title: '' }, ...records]);
  expect(withSlot.entries.map(({ aliases }) => aliases)).toEqual(
    reading.entries.map(({ aliases }) => aliases),
  );
});

test("the slot has the title, and without one an automatic title never replaces the user's", async () => {
  const retitle = (title, source) => pi.entry(title, null, { type: 'title_change', title, source });
  const records = [pi.header, retitle('Mine', 'user'), retitle('Generated', 'auto')];
  expect((await read([{ type: 'title', title: '' }, ...records])).end.title).toBe('Mine');
  expect((await read([{ type: 'title', title: 'In\nthe slot' }, ...records])).end.title).toBe('In the slot');
});

test("a blob reference reads only the file with that hash in the agent's folder", async () => {
  const agent = makeTempDir();
  for (const blob of [IMAGE, 'long text']) saved(blob, `blobs/${sha256(blob)}`, agent);
  symlinkSync(saved('private', 'notes.txt', agent), join(agent, 'blobs', 'a'.repeat(64)));
  const refused = ['../notes.txt', 'a'.repeat(64), 'b'.repeat(64)].map((name) => `blobtext:sha256:${name}`);
  const records = [
    pi.header,
    pi.prompt('a', null, [
      { type: 'text', text: `blobtext:sha256:${sha256('long text')}` },
      { type: 'image', mimeType: 'image/png', data: `blob:sha256:${sha256(IMAGE)}` },
    ]),
    ...refused.map((reference, index) => pi.prompt(`r${index}`, undefined, reference)),
  ];
  const reading = await readPath(saved(jsonLines(records), 'sessions/bucket/s.jsonl', agent));

  expect(threadOf(reading)).toEqual(['long text', ...refused].map((text) => `user: ${text}`));
  expect([...reading.blobs.values()]).toEqual([IMAGE]);
  expect(reading.warnings.first.map(({ line }) => line)).toEqual([3, 4, 5]);
});

test("Coppice's own lines give their bodies back, and one whose blob is lost still gives its text", async () => {
  const result = (text) => ({
    toolResult: { callId: 'c', toolName: 'bash', text, fullOutput: { sha256: sha256(text) } },
  });
  const message = { role: 'toolResult', toolCallId: 'c', toolName: 'bash', content: 'for pi' };
  const reading = await read([
    pi.header,
    pi.entry('blob', null, { type: 'custom', coppice: { blob: btoa('kept') } }),
    { ...pi.said('a', 'blob', message), coppice: { parent: null, body: result('kept') } },
    { ...pi.said('b', 'a', message), coppice: { body: result('lost') } },
    pi.entry('title', 'b', { type: 'session_info', name: 'Named', coppice: {} }),
    pi.prompt('c', 'title', 'appended by pi'),
  ]);
  expect(threadOf(reading)).toEqual(['bash : kept', 'bash : for pi', 'user: appended by pi']);
  expect([...reading.blobs.keys()]).toEqual([sha256('kept')]);
  expect(reading).toMatchObject({
    warnings: { first: [{ line: 4 }] },
    end: { title: 'Named', leafAlias: '' },
  });
});
