import { randomUUID } from 'node:crypto';
import { ProblemCode, ToolStatus } from '@coppice/protocol';
import { describe, expect, it } from 'vitest';
import { NEW_SESSION, sessionOn, useStore } from '../../../test/test-store';

const user = (text) => ({ $case: 'userMessage', userMessage: { text } });
const calling = (name) => ({
  $case: 'assistantMessage',
  assistantMessage: {
    parts: [{ part: { $case: 'toolCall', toolCall: { id: 'c', name, arguments: '["plum"]' } } }],
  },
});
const result = (toolName) => ({
  $case: 'toolResult',
  toolResult: { callId: 'c', toolName, text: 'plum', status: ToolStatus.OK },
});
const exclusion = (excluded) => ({ $case: 'exclusion', exclusion: { excluded } });
const COMPACTION = { $case: 'compaction', compaction: { summary: 'plum' } };

/** Each is the child of the one before, unless it names its parent. */
const HISTORY = [
  { id: 1, kind: user('plum') },
  { id: 2, kind: user('plum on another branch') },
  { id: 3, kind: calling('read'), parent: 1 },
  { id: 4, kind: result('read') },
  { id: 5, kind: calling('bash') },
  { id: 6, kind: result('bash') },
  { id: 7, kind: { $case: 'note', note: { text: 'plum', outsideContext: true } } },
  { id: 8, kind: calling('recall') },
  { id: 9, kind: result('recall') },
  { id: 10, kind: exclusion(true), refers: 4 },
  { id: 11, kind: exclusion(false), refers: 4 },
  { id: 12, kind: COMPACTION, refers: 3 },
  { id: 13, kind: user('plum, later excluded') },
  { id: 14, kind: user('plum') },
  { id: 15, kind: exclusion(true), refers: 1 },
  { id: 16, kind: user('plum, kept'), parent: 14 },
  { id: 17, kind: exclusion(true), refers: 5 },
  { id: 18, kind: exclusion(true), refers: 13 },
  { id: 19, kind: COMPACTION, refers: 16 },
  { id: 20, kind: { $case: 'exclusion', exclusion: { replacement: {} } }, refers: 14 },
];

describe('what was compacted', () => {
  const store = useStore();

  async function sessionWithHistory() {
    const entries = HISTORY.map(({ id, kind, parent, refers = '' }) => ({
      aliases: [`${id}`],
      parent: parent && { $case: 'parentAlias', parentAlias: `${parent}` },
      referredAlias: `${refers}`,
      body: { kind },
    }));
    async function* requests() {
      yield {
        source: { format: 'pi', id: randomUUID() },
        session: NEW_SESSION,
        entries,
        end: { leafAlias: '19' },
      };
    }
    return (await store.imports.importSession(requests())).session.id;
  }
  const search = (sessionId, request = {}) =>
    store.search.searchEntries({ sessionId, query: 'plum', onlyCompacted: true, ...request });
  const found = async (sessionId, request?) =>
    (await search(sessionId, request)).hits.map(({ entryId }) => entryId);
  const around = async (sessionId, entryId) =>
    (await store.worker.readCompacted({ sessionId, entryId })).entries.map(({ id }) => id);

  it('is only what the model once saw of this thread, in a fork too', async () => {
    const [sessionId, forkId] = [await sessionWithHistory(), randomUUID()];
    await store.tree.setLabel({ sessionId, entryId: 2, text: 'plum' });
    await store.tree.forkSession({ sessionId, forkId, scope: { $case: 'atEntryId', atEntryId: 0 } });
    await sessionOn(store, forkId).turn('plum');

    for (const id of [sessionId, forkId]) {
      expect(await found(id)).toEqual([14, 4, 3, 1]);
      const { nextCursor: cursor } = await search(id, { limit: 2 });
      expect(await found(id, { cursor })).toEqual([3, 1]);
      expect(await around(id, 4)).toEqual([1, 3, 4, 14]);
      for (const entryId of [0, 2, 5, 6, 7, 9, 12, 13, 16, 99])
        await expect(around(id, entryId)).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
    }
  });

  it('leaves out a message that was given other content', async () => {
    const sessionId = await sessionWithHistory();
    await store.tree.navigate({ sessionId, entryId: 20 });
    expect(await found(sessionId)).toEqual([4, 3, 1]);
  });

  it('follows the leaf', async () => {
    const sessionId = await sessionWithHistory();
    await store.tree.navigate({ sessionId, entryId: 12 });
    expect(await found(sessionId)).toEqual([1]);
    await store.tree.navigate({ sessionId, entryId: 6 });
    expect(await found(sessionId)).toEqual([]);
    await expect(around(sessionId, 1)).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
  });
});
