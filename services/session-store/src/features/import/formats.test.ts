import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeTempDir } from '@coppice/testing';
import { buildMessages, LEFT_OUT_NOTE } from '@coppice/thread';
import { openTranscript, readTranscript, Warnings } from '@coppice/transcripts/read';
import { describe, expect, test } from 'vitest';
import { NEW_SESSION, sessionOn, useStore } from '../../../test/test-store';
import { exported, importFile, records, saved } from '../../../test/transcripts';

const store = useStore('postgres');
const lines = (list) => list.map((record) => `${JSON.stringify(record)}\n`).join('');

describe("pi's context_edit", () => {
  const image = { type: 'image', mimeType: 'image/png', data: Buffer.from('a picture').toString('base64') };
  const call = (id) => ({ type: 'toolCall', id, name: 'read', arguments: {} });
  const edit = (targetId, content) => ({
    type: 'context_edit',
    targetId,
    replacement: content && { content },
  });
  const said = (role, content, more = {}) => ({ type: 'message', message: { role, content, ...more } });
  const FILE = [
    said('user', 'old prompt'),
    said('assistant', [{ type: 'text', text: 'old reply' }, call('a'), call('b')]),
    said('toolResult', 'old a', { toolCallId: 'a' }),
    said('toolResult', 'old b', { toolCallId: 'b' }),
    said('assistant', 'a failed try'),
    { type: 'custom_message', customType: 'hint', content: 'old hint' },
    edit('1', null),
    edit('1', [{ type: 'text', text: 'new prompt' }, image]),
    edit('2', [{ type: 'text', text: 'new reply' }, call('a'), call('b')]),
    edit('3', 'first a'),
    edit('3', 'new a'),
    edit('4', null),
    edit('5', null),
    edit('6', 'new hint'),
  ].map((record, at) => ({ ...record, id: `${at + 1}`, parentId: at > 0 ? `${at}` : null }));
  const EDITED = [
    { text: 'new prompt', attachments: [{ mediaType: 'image/png' }] },
    { parts: [{ text: 'new reply' }, { type: 'call' }, { type: 'call' }] },
    { results: [{ text: 'new a' }, { text: LEFT_OUT_NOTE }] },
    { text: expect.stringMatching(/\nnew hint$/) },
  ];

  const importEdited = async () =>
    (await importFile(store, saved(lines([{ type: 'session', id: 's' }, ...FILE])))).session.id;
  async function sent(sessionId) {
    const { entries } = await store.sessions.getContext({ sessionId, limit: 1000 });
    return buildMessages(entries, { model: 'a/b', contextWindow: 100_000 });
  }

  test('removes or replaces what the model is sent, on its own branch only', async () => {
    const sessionId = await importEdited();
    expect(await sent(sessionId)).toMatchObject(EDITED);
    for (const restore of [false, true]) await store.tree.excludeEntry({ sessionId, entryId: 3, restore });
    expect(await sent(sessionId)).toMatchObject(EDITED);
    await store.tree.navigate({ sessionId, entryId: 5 });
    expect(JSON.stringify(await sent(sessionId))).toMatch(
      /old prompt.*old reply.*old a.*old b.*a failed try/,
    );
  });

  test('holds in an export, for pi and for Coppice', async () => {
    const file = await exported(store, await importEdited());
    const edits = records(file).filter(({ type }) => type === 'context_edit');
    expect(edits.map(({ targetId, replacement }) => `${targetId} ${replacement?.content[0].text}`)).toEqual([
      '1 undefined',
      '1 new prompt',
      '2 new reply',
      '3 first a',
      '3 new a',
      `4 ${LEFT_OUT_NOTE}`,
      '5 undefined',
      '6 new hint',
    ]);
    expect(await sent((await importFile(store, saved(file))).session.id)).toMatchObject(EDITED);
  });
});

describe('a Codex file that is imported again', () => {
  const item = (payload) => ({ type: 'response_item', payload });
  const said = (role, content) => item({ type: 'message', role, content });
  const talkOf = async ({ session }) =>
    (await sessionOn(store, session.id).thread()).filter((line) => line !== 'foreignRecord');
  const LEFT_OUT = [{ problem: expect.stringContaining('An earlier import left a part') }];

  function revertedThread() {
    const [folder, id] = [makeTempDir(), randomUUID()];
    const source = lines([
      { type: 'session_meta', payload: { id } },
      said('user', 'one'),
      said('assistant', 'two'),
    ]);
    const history_base = { thread_id: id, end_byte_offset: source.length };
    const [first, next] = ['', `_${randomUUID()}`].map((suffix) =>
      join(folder, `rollout-${id}${suffix}.jsonl`),
    );
    writeFileSync(
      next,
      lines([{ type: 'session_meta', payload: { id, history_base } }, said('user', 'three')]),
    );
    return { id, first, next, saveFirst: () => writeFileSync(first, source) };
  }

  /** Imports the entries as `change` makes them, to stand for an earlier version's reading of the file. */
  async function importChanged(path, profile, change) {
    const transcript = await openTranscript(path);
    async function* requests() {
      yield { source: transcript, session: { ...NEW_SESSION, profile } };
      for await (const { entries, end } of readTranscript(transcript, { warnings: new Warnings() }))
        yield { entries: change(entries), end };
    }
    return store.imports.importSession(requests());
  }

  test("gains its history once that is found, and the thread's id finds its latest file", async () => {
    const [{ id, first, next, saveFirst }, profile] = [revertedThread(), randomUUID()];
    expect(await talkOf(await importFile(store, next, profile))).toEqual(['user: three']);
    saveFirst();
    const whole = await importFile(store, next, profile);
    expect(await talkOf(whole)).toEqual(['user: one', 'model: two', 'user: three']);
    expect(await importFile(store, next, profile)).toEqual({
      session: whole.session,
      addedEntries: 0,
      leafKept: false,
      warnings: [],
    });
    await importFile(store, first, profile);
    expect((await store.sessions.findSession({ idPrefix: id })).session.id).toBe(whole.session.id);
  });

  test('gets nothing twice if the first import ignored its history', async () => {
    const [{ next, saveFirst }, profile] = [revertedThread(), randomUUID()];
    const { session } = await importChanged(next, profile, ([header, ...rest]) => [
      { ...header, aliases: [header.coveredByAlias] },
      ...rest,
    ]);
    saveFirst();
    expect(await importFile(store, next, profile)).toMatchObject({ session, warnings: LEFT_OUT });
  });

  test("gets nothing twice if the first import joined the replies around an agent's message", async () => {
    const path = saved(
      lines([
        { type: 'session_meta', payload: { id: 's' } },
        said('assistant', 'waiting'),
        item({ type: 'agent_message', content: 'done' }),
        said('assistant', 'good'),
        said('user', 'thanks'),
      ]),
    );
    const profile = randomUUID();
    const { session } = await importChanged(path, profile, ([header, first, note, second, prompt]) => [
      header,
      { ...first, recordCount: second.recordCount },
      note,
      prompt,
    ]);
    expect(await importFile(store, path, profile)).toMatchObject({ session, warnings: LEFT_OUT });
  });
});
