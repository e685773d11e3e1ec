import { randomUUID } from 'node:crypto';
import { Caller, CALLER_HEADER, enumName, MatchSource, ProblemCode } from '@coppice/protocol';
import { beforeEach, describe, expect, it } from 'vitest';
import { Metadata } from 'nice-grpc-common';
import {
  ENGINES,
  eventually,
  newSession,
  openStore,
  PROCEED,
  reply,
  sessionOn,
  useStore,
} from '../../../test/test-store';
import { prompt, sessionOf as imported } from '../../../test/transcripts';
import { SearchBlock } from '../../rows/search-blocks';
import { indexingTask } from './indexing';

describe.each(ENGINES)('search on %s', (engine) => {
  const store = useStore(engine);
  let profile;
  beforeEach(() => {
    profile = randomUUID();
  });

  const search = (query, request = {}) => store.search.searchSessions({ profile, query, ...request });
  const untilIndexed = () => eventually(async () => !(await search('any')).indexing);
  const found = async (query, request = {}) =>
    (await search(query, request)).hits.map(
      ({ session, hit }) => `${session.title}: ${enumName(MatchSource, hit.source)} ${hit.entryId}`,
    );
  const within = async ({ sessionId }, query, request = {}) =>
    (await store.search.searchEntries({ sessionId, query, ...request })).hits.map(({ entryId }) => entryId);
  const label = ({ sessionId }, entryId, text) => store.tree.setLabel({ sessionId, entryId, text });

  /** A prompt and then the texts, as entries 2, 3 and so on. */
  async function sessionOf(title, texts, overrides = {}) {
    const session = await newSession(store, { profile, title, ...overrides });
    await session.send('go');
    await (
      await session.claim()
    ).commit(
      texts.map((text) => reply(text)),
      { $case: 'finish', finish: true },
    );
    return session;
  }

  async function fork({ sessionId }, title, request = {}) {
    const forkId = randomUUID();
    await store.tree.forkSession({ sessionId, forkId, title, ...request });
    return sessionOn(store, forkId);
  }

  it('finds a turn at once, with its newest entry and a snippet', async () => {
    const session = await newSession(store, { profile });
    await session.turn('why does renewLease 超时 in src/runs/leases.ts');
    expect(await search('lease 超时 runs/leases.ts')).toMatchObject({
      hits: [
        {
          session: { id: session.sessionId },
          hit: {
            entryId: 2,
            kind: 'assistant-message',
            snippet: {
              text: 're: why does renewLease 超时 in src/runs/leases.ts',
              matches: [
                { start: 18, end: 23 },
                { start: 24, end: 26 },
                { start: 34, end: 48 },
              ],
            },
          },
        },
      ],
      nextCursor: '',
      indexing: false,
    });
    expect(await found('lease elsewhere')).toEqual([]);
  });

  it("finds a call's arguments and its result", async () => {
    const session = await newSession(store, { profile });
    await session.send('go');
    const runner = await session.claim();
    const call = reply('', ['a']);
    call.assistantMessage.parts[0].part.toolCall.arguments = JSON.stringify({ command: 'cd x\nmake' });
    await runner.commit([call], PROCEED);
    await runner.commit(
      [{ $case: 'toolResult', toolResult: { callId: 'a', text: 'make: no rule' } }],
      PROCEED,
    );
    expect(await within(session, 'make')).toEqual([3, 2]);
  });

  it('finds only the current title and labels', async () => {
    const session = await sessionOf('Old name', ['text']);
    await label(session, 2, 'first mark');
    expect([await found('old'), await found('mark')]).toEqual([['Old name: title 0'], ['Old name: label 2']]);
    await store.sessions.renameSession({ sessionId: session.sessionId, title: 'New name' });
    await label(session, 2, 'second mark');
    expect([await found('old'), await found('first')]).toEqual([[], []]);
    expect([await found('new'), await found('second')]).toEqual([
      ['New name: title 0'],
      ['New name: label 2'],
    ]);
    await label(session, 2, '');
    expect(await found('mark')).toEqual([]);
  });

  it('finds a fork by what it sees, also once its source is deleted', async () => {
    const source = await sessionOf('source', ['shared', 'cut']);
    await label(source, 2, 'kept');
    await label(source, 3, 'dropped');
    const path = await fork(source, 'path', { scope: { $case: 'atEntryId', atEntryId: 2 } });
    await fork(source, 'whole');
    await source.turn('later');
    await path.turn('own');
    await store.sessions.deleteSession({ sessionId: source.sessionId });

    expect(await found('shared')).toEqual(['path: entry 2', 'whole: entry 2']);
    expect(await found('kept')).toEqual(['path: label 2', 'whole: label 2']);
    expect(await found('cut')).toEqual(['whole: entry 3']);
    expect(await found('dropped')).toEqual(['whole: label 3']);
    expect(await found('own')).toEqual(['path: entry 7']);
    expect([await found('later'), await found('source'), await within(path, 'cut')]).toEqual([[], [], []]);
    await expect(within(source, 'shared')).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
    expect(
      await store.sql`select id from search_pieces where owner_id = ${path.sessionId} order by id`,
    ).toEqual([{ id: 6 }, { id: 7 }]);
  });

  it("keeps to a profile, a directory and the caller's profiles", async () => {
    const here = await sessionOf('here', ['word']);
    await sessionOf('there', ['word'], { cwd: '/there' });
    await fork(here, 'abroad', { profile: `${profile}-2` });
    expect(await found('word', { profile: `${profile}-2` })).toEqual(['abroad: entry 2']);
    expect(await found('word')).toEqual(['there: entry 2', 'here: entry 2']);
    expect(await found('word', { cwd: '/there' })).toEqual(['there: entry 2']);

    const metadata = Metadata({
      [CALLER_HEADER]: Caller.encode(Caller.create({ profiles: ['other'] })).finish(),
    });
    await expect(store.search.searchSessions({ profile, query: 'word' }, { metadata })).rejects.toMatchObject(
      { code: ProblemCode.FORBIDDEN },
    );
    await expect(
      store.search.searchEntries({ sessionId: here.sessionId, query: 'word' }, { metadata }),
    ).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
  });

  it('pages through a common word and a rare one, in the order of the list', async () => {
    const source = await sessionOf('source', ['rare', 'unseen']);
    await fork(source, 'heir', { scope: { $case: 'atEntryId', atEntryId: 2 } });
    await sessionOf('rare title', ['text']);
    await sessionOf('foreign', ['rare'], { profile: `${profile}-2` });
    await store.sessions.deleteSession({ sessionId: source.sessionId });
    for (let count = 0; count < 43; count++) await newSession(store, { profile, title: `common ${count}` });
    await sessionOf('newest', ['rare common']);
    await untilIndexed();

    const pageThrough = async (query, limit) => {
      const titles = [];
      let cursor = '';
      do {
        const page = await search(query, { limit, cursor });
        titles.push(...page.hits.map(({ session }) => session.title));
        cursor = page.nextCursor;
      } while (cursor);
      return titles;
    };
    const { sessions } = await store.sessions.listSessions({ profile });
    expect(await pageThrough('common', 11)).toEqual(sessions.slice(0, 44).map(({ title }) => title));
    expect(await pageThrough('rare', 1)).toEqual(['newest', 'rare title', 'heir']);
    expect(await found('unseen')).toEqual([]);
  });

  it("pages through one session's entries, recent and old, below an id", async () => {
    const ids = [300, 299, 150, 40, 2];
    const texts = Array.from({ length: 299 }, (_, index) => (ids.includes(index + 2) ? 'needle' : 'hay'));
    const source = await sessionOf('long', texts);
    await label(source, 40, 'needle');
    await label(source, 100, 'needle');
    const heir = await fork(source, 'heir', { scope: { $case: 'atEntryId', atEntryId: 299 } });
    await heir.turn('needle');

    const request = { sessionId: heir.sessionId, query: 'needle', limit: 4 };
    const first = await store.search.searchEntries(request);
    const second = await store.search.searchEntries({ ...request, cursor: first.nextCursor });
    expect([first, second].map(({ hits }) => hits.map(({ entryId }) => entryId))).toEqual([
      [304, 303, 299, 150],
      [100, 40, 2],
    ]);
    expect(second.nextCursor).toBe('');
    expect(await within(heir, 'needle', { beforeId: 100 })).toEqual([40, 2]);
  });

  it('takes odd and huge texts, and operators, as text', async () => {
    const huge = Array.from({ length: 15_000 }, (_, count) => `w${count}`.padEnd(80, 'x')).join(' ');
    await sessionOf('odd\0', ['nul\0byte \ud800', `${huge} finale`, 'z'.repeat(100_000)]);
    await untilIndexed();
    for (const query of ['nul\0byte', `'nul' & !byte:*`, '"nul" \\ \udc00 %'])
      expect(await found(query)).toEqual(['odd\0: entry 2']);
    expect(await found('finale')).toEqual(['odd\0: entry 3']);
    expect(await found(`&& '' <-> \0`)).toEqual([]);
  });

  it('looks past a word that only shares a hash', async () => {
    await sessionOf('both', ['plumless', 'buckeroo']);
    await sessionOf('buckeroo', ['buckeroo']);
    expect(await found('plumless')).toEqual(['both: entry 2']);
  });

  it('indexes a backlog once with two stores, and drops what is deleted', async () => {
    const session = await sessionOf(
      'long',
      Array.from({ length: 600 }, (_, count) => `word n${count}`),
    );
    const other = await openStore(engine === 'postgres' ? store.database.connect() : store.sql);
    const request = { sessionId: session.sessionId, query: 'word', limit: 1000 };
    await Promise.all(
      [store, other].map(async ({ search }) => {
        while ((await search.searchEntries(request)).indexing);
      }),
    );
    await other.stop();
    expect(await within(session, 'word', { limit: 1000 })).toHaveLength(600);

    await store.sql`delete from entries where owner_id = ${session.sessionId} and id > 2`;
    expect(await store.sql`select from search_pieces where owner_id = ${session.sessionId}`).toHaveLength(2);
  });

  describe('of a long backlog', () => {
    /** Entries 1 to 4,200, which make two blocks. */
    async function backlogOf(texts) {
      const entries = Array.from({ length: 4200 }, (_, index) => ({
        kind: prompt(texts[index + 1] ?? 'hay'),
      }));
      const sessionId = await imported(store, entries, { profile });
      await store.sessions.renameSession({ sessionId, title: 'long' });
      return sessionOn(store, sessionId);
    }
    const blocksOf = ({ sessionId }) => store.sql`
      select (
        select coalesce(sum(cardinality(postings)), 0) from search_buckets where block_id = id
      ) as postings
      from search_blocks where owner_id = ${sessionId} order by after_id, last_id`;

    it('finds what rows would, and frees the terms of what is deleted', async () => {
      const long = await backlogOf({
        1: 'needle thread',
        7: 'plumless buckeroo',
        9: 'buckeroo',
        2000: `thread ${'hay '.repeat(20_000)} needle`,
        2100: 'needle',
        2101: 'needle thread',
        4200: 'needle latest',
      });
      await label(long, 5, 'needle');
      await untilIndexed();
      expect(await blocksOf(long)).toHaveLength(2);
      await long.turn('needle');
      expect(await within(long, 'needle')).toEqual([4203, 4202, 4200, 2101, 2100, 2000, 5, 1]);
      expect(await within(long, 'needle', { beforeId: 4200, limit: 2 })).toEqual([2101, 2100]);
      expect(await within(long, 'needle thread')).toEqual([2101, 1]);
      expect(await within(long, 'plumless')).toEqual([7]);
      expect(await within(long, 'hay', { limit: 2 })).toEqual([4199, 4198]);

      const heir = await fork(long, 'heir', { scope: { $case: 'atEntryId', atEntryId: 8 } });
      // Past these, a rare word is looked up among all sessions at once.
      for (let count = 0; count < 21; count++) await newSession(store, { profile });
      expect(await found('buckeroo')).toEqual(['heir: entry 7', 'long: entry 9']);
      expect(await found('latest')).toEqual(['long: entry 4200']);

      const deleteAndCollect = async ({ sessionId }) => {
        await store.sessions.deleteSession({ sessionId });
        await untilIndexed();
        await store.gc.reclaimStorage({ apply: true, writeGraceMinutes: -1 });
      };
      await deleteAndCollect(long);
      // The second has only the label left.
      expect(await blocksOf(long)).toEqual([{ postings: 9 }, { postings: 0 }]);
      expect(await within(heir, 'needle')).toEqual([5, 1]);
      await deleteAndCollect(heir);
      expect(await blocksOf(long)).toEqual([]);
    });

    it('frees the terms that a step writes while gc deletes their entries', async () => {
      const long = await backlogOf({ 1: 'kept' });
      await fork(long, 'heir', { scope: { $case: 'atEntryId', atEntryId: 1 } });
      await store.sessions.deleteSession({ sessionId: long.sessionId });
      await untilIndexed();
      const collect = () => store.gc.reclaimStorage({ apply: true, writeGraceMinutes: -1 });

      // Enough for two writes, with gc between them.
      const block = new SearchBlock(long.sessionId, 0);
      for (let id = 1; id <= 2100; id++)
        block.add(id, id === 1 ? [0] : Array.from({ length: 15 }, (_, index) => id + index));
      let collected;
      await block.write(store.sql, 2100, () => (collected ??= collect()));
      await collect();
      const [{ left }] = await store.sql`
        select count(*) as left from search_blocks join search_buckets on block_id = id, unnest(postings) as posting
        where owner_id = ${long.sessionId} and posting & 4095 <> 1`;
      expect(left).toBe(0);
    });

    it('finds each entry once, whatever earlier tries have left', async () => {
      const long = await backlogOf({ 10: 'needle', 1900: 'needle', 2000: 'needle', 2200: 'needle' });
      await untilIndexed();
      const stepTo = (lastEntryId) =>
        indexingTask(store.sql).step(
          { stored: { session: { id: long.sessionId, title: '' }, lastEntryId }, revision: 0, afterId: 0 },
          async () => undefined,
        );
      for (const lastEntryId of [2100, 2300, 4000]) await stepTo(lastEntryId);
      await store.sql`
        delete from search_buckets
        where block_id in (select id from search_blocks where owner_id = ${long.sessionId} and last_id = 4000)`;
      expect(await blocksOf(long)).toHaveLength(4);
      expect(await within(long, 'needle', { limit: 4 })).toEqual([2200, 2000, 1900, 10]);
    });
  });
});
