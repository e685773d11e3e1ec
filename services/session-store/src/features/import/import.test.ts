import { randomUUID } from 'node:crypto';
import { ProblemCode, TreeFilter } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { ENGINES, NEW_SESSION, reply, sessionOn, useStore } from '../../../test/test-store';
import { importFile, saved } from '../../../test/transcripts';

const under = (parentAlias) => ({ $case: 'parentAlias', parentAlias });
const said = (alias, text, parent?) => ({
  aliases: [alias],
  parent: parent && under(parent),
  body: { kind: { $case: 'userMessage', userMessage: { text } } },
});
const replied = (alias, parent, calls = []) => ({
  ...said(alias, '', parent),
  body: { kind: reply(alias, calls) },
});
const label = (alias, parent, referredAlias) => ({
  ...said(alias, '', parent),
  referredAlias,
  body: { kind: { $case: 'label', label: { text: 'mark' } } },
});

const message = (role, text) => ({ role, content: [{ type: 'text', text }] });
const TALK = ['user', 'assistant', 'user', 'assistant'].map((role, at) => message(role, `${at}`));
const claudeCode = (messages) =>
  messages.map((one, at) => ({
    type: one.role,
    sessionId: 's',
    uuid: `u${at}`,
    parentUuid: at > 0 ? `u${at - 1}` : null,
    message: one,
  }));
const TALK_AS = {
  'pi 1': [{ type: 'session', id: 's' }, ...TALK.map((one) => ({ type: 'message', message: one }))],
  'pi 3': [
    { type: 'session', id: 's' },
    ...TALK.map((one, at) => ({
      type: 'message',
      id: `u${at}`,
      parentId: at > 0 ? `u${at - 1}` : null,
      message: one,
    })),
  ],
  'Claude Code': [{ type: 'summary', leafUuid: 'other' }, ...claudeCode(TALK)],
  Codex: [
    { type: 'session_meta', payload: { id: 's' } },
    ...TALK.map((one) => ({ type: 'response_item', payload: { type: 'message', ...one } })),
  ],
};

describe.each([...ENGINES.map((engine) => [engine, 1]), ['postgres', 100]])(
  'on %s, %i a message',
  (engine, size) => {
    const store = useStore(engine);

    function importAs(id, records, { end = {}, beforeEnd = async () => undefined } = {}) {
      const entries = records.map((entry, index) => ({ recordCount: index + 1, line: index + 2, ...entry }));
      async function* requests() {
        yield { source: { format: 'pi', id }, session: NEW_SESSION };
        for (let start = 0; start < entries.length; start += size)
          yield { entries: entries.slice(start, start + size) };
        await beforeEnd();
        yield { end };
      }
      return store.imports.importSession(requests());
    }
    const threadOf = ({ session }) => sessionOn(store, session.id).thread();
    const treeOf = async ({ session }) =>
      (await store.tree.readTree({ sessionId: session.id, filter: TreeFilter.ALL })).nodes.map(
        ({ parentId, id, label }) => `${parentId}>${id}${label && ` ${label}`}`,
      );

    test('branches, labels, a compaction, the title and the dates come along', async () => {
      const [early, late] = [new Date('2025-01-01'), new Date('2025-02-01')];
      const compaction = { kind: { $case: 'compaction', compaction: { summary: 'so far' } } };
      const result = await importAs('Whole-1', [
        { ...said('a', 'one'), createdAt: early },
        replied('b', 'a'),
        said('c', 'left', 'b'),
        label('d', 'b', 'c'),
        said('e', 'two', 'd'),
        { aliases: ['f'], referredAlias: 'e', body: compaction, createdAt: late },
      ]);

      expect(await treeOf(result)).toEqual(['0>1', '1>2', '2>3 mark', '2>4', '2>5', '5>6']);
      expect(await threadOf(result)).toEqual(['user: two', 'compaction']);
      expect(result.session).toMatchObject({
        title: 'one',
        createdAt: early,
        updatedAt: late,
        counts: { entries: 6 },
      });
      expect((await store.sessions.findSession({ idPrefix: 'wHOLE' })).session).toEqual(result.session);
    });

    test('the last of two equal ids wins, and keeps the children of the first', async () => {
      const result = await importAs(randomUUID(), [
        said('a', 'one'),
        replied('b', 'a'),
        said('c', 'two', 'b'),
        replied('b', 'a', ['call']),
        { ...said('c', 'a repeat that yields'), yieldsToEarlier: true },
      ]);
      expect(await threadOf(result)).toEqual(['user: one', 'model: b, call call', 'user: two']);
      const scope = { $case: 'atEntryId', atEntryId: 0 };
      const fork = await store.tree.forkSession({
        sessionId: result.session.id,
        forkId: randomUUID(),
        scope,
      });
      for (const { counts } of [result.session, fork.session])
        expect(counts).toMatchObject({ entries: 3, toolCalls: 1 });
    });

    test('a broken chain is another root, and the warning says how much is cut off', async () => {
      const likely = {
        ...said('d', 'three'),
        parent: { $case: 'likelyParentAlias', likelyParentAlias: 'lost' },
      };
      const result = await importAs(randomUUID(), [
        said('a', 'one'),
        replied('b', 'a'),
        said('c', 'two', 'lost'),
        likely,
      ]);
      expect(await treeOf(result)).toEqual(['0>1', '1>2', '0>3', '3>4']);
      expect(result.warnings).toMatchObject([
        { line: 4, problem: expect.stringContaining('2 earlier entries') },
      ]);
    });

    test('the same again adds nothing, and a grown one adds what is new', async () => {
      const id = randomUUID();
      const records = [said('a', 'draft'), said('a', 'one'), replied('b')];
      const first = await importAs(id, records);
      expect(await importAs(id, records)).toMatchObject({ addedEntries: 0, session: first.session });

      records.push(replied('b', undefined, ['call']), said('c', 'two'));
      const grown = await importAs(id, records, { end: { title: 'Named' } });
      expect(grown).toMatchObject({ addedEntries: 2, session: { id: first.session.id, title: 'Named' } });
      expect(await threadOf(grown)).toEqual(['user: one', 'model: b, call call', 'user: two']);
      expect((await importAs(id, records)).addedEntries).toBe(0);

      await sessionOn(store, first.session.id).turn('here');
      const again = await importAs(id, [...records, said('d', 'there')]);
      expect(again).toMatchObject({ addedEntries: 1, leafKept: true, session: { counts: { entries: 7 } } });
      expect((await threadOf(again)).at(-1)).toBe('model: re: here');
      expect((await treeOf(again)).at(-1)).toBe('4>7');
    });

    async function importInTurn(...states) {
      const profile = randomUUID();
      const results = [];
      for (const records of states) {
        const path = saved(records.map((record) => JSON.stringify(record)).join('\n'));
        results.push(await importFile(store, path, profile));
      }
      return results;
    }
    const talkOf = async (result) => (await threadOf(result)).filter((line) => line !== 'foreignRecord');

    test.each(Object.keys(TALK_AS))('a mended line of %s takes its place in the thread', async (format) => {
      const whole = TALK_AS[format];
      const [, mended, again] = await importInTurn(whole.with(2, 'damaged'), whole, whole);
      expect(await talkOf(mended)).toEqual(['user: 0', 'model: 1', 'user: 2', 'model: 3']);
      expect(again.session).toEqual(mended.session);
    });

    test('a reply that gains a call after its first result keeps both results', async () => {
      const step = (id) => [
        { role: 'assistant', id: 'reply', content: [{ type: 'tool_use', id, name: 'Read' }] },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: id }] },
      ];
      const whole = claudeCode([message('user', 'look'), ...step('a'), ...step('b')]);
      const [, grown] = await importInTurn(whole.slice(0, 3), whole);
      expect(await threadOf(grown)).toEqual(['user: look', 'model: call a, call b', 'a: ok', 'b: ok']);
    });

    test("a date in the future isn't the session's", async () => {
      const { session } = await importAs(randomUUID(), [
        { ...said('a', 'one'), createdAt: new Date('9000') },
      ]);
      expect(Math.max(session.createdAt, session.updatedAt)).toBeLessThanOrEqual(Date.now());
    });

    test('nothing shows before the end, and of two imports at once one is kept', async () => {
      const id = randomUUID();
      const records = [said('a', 'one'), replied('b')];
      const beforeEnd = async () => {
        await expect(store.sessions.findSession({ idPrefix: id })).rejects.toMatchObject({
          code: ProblemCode.NOT_FOUND,
        });
        await importAs(id, records);
      };
      await expect(importAs(id, records, { beforeEnd })).rejects.toMatchObject({
        code: ProblemCode.CONFLICT,
      });
      expect((await store.sessions.findSession({ idPrefix: id })).session.counts.entries).toBe(2);
    });

    test('an import that gc has given up on is never published', async () => {
      const beforeEnd = async () => {
        while (
          (await store.sql`select from entry_aliases where alias = ${Buffer.from('stalled')}`).length === 0
        );
        await store.gc.reclaimStorage({ apply: true, writeGraceMinutes: -1 });
      };
      await expect(importAs(randomUUID(), [said('stalled', 'one')], { beforeEnd })).rejects.toMatchObject({
        code: ProblemCode.CONFLICT,
      });
      expect(
        await store.sql`select from entries join sessions on owner_id = sessions.id where deleted_at is not null`,
      ).toHaveLength(0);
    });

    test('a deleted session can be imported afresh, but not with a blob that was never sent', async () => {
      const id = randomUUID();
      const first = await importAs(id, [said('a', 'one')]);
      await store.sessions.deleteSession({ sessionId: first.session.id });
      const userMessage = { attachments: [{ blob: { sha256: 'a'.repeat(64) } }] };
      await expect(
        importAs(id, [{ aliases: ['a'], body: { kind: { $case: 'userMessage', userMessage } } }]),
      ).rejects.toMatchObject({
        code: ProblemCode.NOT_FOUND,
      });
      expect(await threadOf(await importAs(id, [said('a', 'one')]))).toEqual(['user: one']);
    });
  },
);
