import { randomBytes, randomUUID } from 'node:crypto';
import { ProblemCode, TreeFilter } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { ENGINES, eventually, newSession, sessionOn, useStore } from '../../../test/test-store';

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const gc = (apply = true) => store.gc.reclaimStorage({ apply, writeGraceMinutes: 5 });
  const letAnHourPass = () =>
    store.sql.batch([
      store.sql`update sessions set deleted_at = deleted_at - interval '1 hour'`,
      store.sql`update blobs set written_at = written_at - interval '1 hour'`,
    ]);
  const upload = async (chunk = randomBytes(100)) => {
    const chunks = async function* () {
      yield { chunk };
    };
    return { name: 'file', blob: (await store.blobs.putBlob(chunks())).blob, chunk };
  };
  const download = async ({ sessionId }, { blob }) => {
    for await (const { chunk } of store.blobs.getBlob({ sessionId, sha256: blob.sha256 }))
      return Buffer.from(chunk);
  };
  const withFile = (text, file) => ({ message: { text, attachments: [file] } });
  const fork = async ({ sessionId }, scope?) =>
    sessionOn(store, (await store.tree.forkSession({ sessionId, forkId: randomUUID(), scope })).session.id);

  test('it frees what no session sees, after the grace, and a dry run says the same', async () => {
    const source = await newSession(store);
    const { sessionId } = source;
    const [kept, dropped] = [await upload(), await upload(), await upload()];
    await source.turn('one', withFile('one', kept));
    await source.turn('two', withFile('two', dropped));
    await store.tree.setLabel({ sessionId, entryId: 1, text: 'first' });
    const branch = await fork(source, { $case: 'atEntryId', atEntryId: 2 });
    await store.sessions.deleteSession({ sessionId });
    expect(await gc()).toMatchObject({ entries: { wouldDelete: 0 }, blobs: { wouldDelete: 0 } });

    await letAnHourPass();
    const dry = await gc(false);
    expect(dry).toMatchObject({
      entries: { wouldDelete: 2, deleted: 0 },
      blobs: { wouldDelete: 2, bytes: 200, deleted: 0 },
    });
    expect(await gc()).toEqual({
      entries: { ...dry.entries, deleted: 2 },
      blobs: { ...dry.blobs, deleted: 2 },
      sideThreads: dry.sideThreads,
    });

    expect(await branch.thread()).toEqual(['user: one', 'model: re: one']);
    expect(await download(branch, kept)).toEqual(kept.chunk);
    const { nodes } = await store.tree.readTree({
      sessionId: branch.sessionId,
      filter: TreeFilter.LABELED_ONLY,
    });
    expect(nodes).toMatchObject([{ id: 1, label: 'first' }]);

    await store.sessions.deleteSession({ sessionId: branch.sessionId });
    await letAnHourPass();
    await eventually(
      async () => (await store.sql`select from sessions where followers_behind <> '{}'`).length === 0,
    );
    await gc();
    // From the catalogue, so that a table that is added later can't be forgotten.
    const tables = await store.sql`
      select distinct table_name as name from information_schema.columns
      where table_schema = current_schema() and column_name in ('session_id', 'owner_id', 'blob_id', 'sha256')`;
    for (const { name } of tables)
      expect([name, (await store.sql`select from ${store.sql(name)}`).length]).toEqual([name, 0]);
  });

  test('a write that reuses an old blob while gc runs keeps it, or is refused whole', async () => {
    for (let round = 0; round < 12; round++) {
      const session = await newSession(store);
      const old = await upload();
      await letAnHourPass();
      const uploadsAgain = round % 2 === 0;
      const write = async () =>
        session.send('look', withFile('look', uploadsAgain ? await upload(old.chunk) : old));
      const [sent] = await Promise.all([write().catch((error) => error), gc()]);

      if (uploadsAgain || sent.input) expect(await download(session, old)).toEqual(old.chunk);
      else expect([sent.code, await session.thread()]).toEqual([ProblemCode.NOT_FOUND, []]);
    }
  });

  test('it deletes the temporary side threads that were left for a day, even with a run and a message', async () => {
    const { sessionId } = await newSession(store);
    const forkWith = async (options) =>
      sessionOn(
        store,
        (await store.tree.forkSession({ sessionId, forkId: randomUUID(), ...options })).session.id,
      );
    const side = { side: true, temporary: true };
    const [idle, busy] = [await forkWith(side), await forkWith(side)];
    const [kept, chat] = [await forkWith({ side: true }), await forkWith({ temporary: true })];
    await idle.turn('one');
    await busy.send('one');
    await busy.send('two');
    await store.sql`update sessions set updated_at = updated_at - interval '25 hours'`;
    const recent = await forkWith(side);

    expect((await gc(false)).sideThreads).toMatchObject({ wouldDelete: 2, deleted: 0 });
    expect((await gc()).sideThreads).toMatchObject({ wouldDelete: 2, deleted: 2 });
    for (const gone of [idle, busy])
      await expect(gone.read()).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
    for (const left of [kept, chat, recent]) expect((await left.read()).deleted).toBe(false);
  });
});

describe('with a writer held in the middle of its commit', () => {
  const store = useStore('postgres');

  test('gc waits for it, and leaves the blob that it refers to', async () => {
    const chunks = async function* () {
      yield { chunk: Buffer.from('old') };
    };
    const { blob } = await store.blobs.putBlob(chunks());
    let collecting;
    await store.sql.begin(async (sql) => {
      await sql`insert into blob_references (sha256, session_id, entry_id) values (${blob.sha256}, ${randomUUID()}, 1)`;
      collecting = store.gc.reclaimStorage({ apply: true, writeGraceMinutes: -1 });
      const blocked = () =>
        store.sql`select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
      while ((await blocked()).length === 0);
    });
    expect((await collecting).blobs).toMatchObject({ wouldDelete: 1, deleted: 0 });
    expect(await store.sql`select from blob_chunks`).toHaveLength(1);
  });
});
