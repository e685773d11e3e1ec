import { randomBytes, randomUUID } from 'node:crypto';
import { profileSessions } from '@coppice/bus';
import {
  BackupRecord,
  Outcome,
  ProblemCode,
  RestoreState,
  RunState,
  TaskState,
  TreeFilter,
} from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { NEW_SESSION, newSession, PROCEED, sessionOn, useStore } from '../../../test/test-store';
import { findGarbage, deleteGarbage } from '../../rows/garbage';

/** What a backup does with each table. A new one goes into a backup, or here with its reason. */
const TABLES = {
  backedUp: [
    ...['sessions', 'session_instructions', 'entry_ranges', 'entries', 'imports', 'entry_aliases'],
    ...['inputs', 'runs', 'events', 'blobs', 'blob_chunks', 'blob_references', 'schedules', 'tasks'],
  ],
  derived: [
    ...['profiles', 'watermarks', 'rollouts', 'measured_changes'],
    ...['search_pieces', 'search_titles', 'search_blocks', 'search_buckets'],
  ],
  excluded: {
    tokens: 'secrets',
    sign_ins: 'secrets',
    invitations: 'secrets',
    channels: 'secrets',
    channel_members: "they belong to this installation's channels",
    channel_chats: 'the same',
    channel_messages: 'the same',
    hosts: "they belong to this installation's tokens",
    spend: 'what this installation has spent',
    session_mcp_servers: 'secrets',
    migrations: "the database's own",
    sessions_with_jobs: "this installation's processes",
    restores: 'work in progress',
    blob_uploads: "leave to attach what isn't in a session yet",
  },
};
/** Every other column of a table that is backed up must come back as it was. */
const OWN_TO_A_DATABASE = {
  sessions: ['revision', 'decided_at_revision', 'followers_behind', 'record'],
  runs: ['epoch', 'traceparent'],
  blobs: ['id', 'written_at'],
  blob_chunks: ['blob_id'],
  schedules: ['id', 'record'],
  tasks: ['told_channels'],
};

async function* each(items) {
  yield* items;
}

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** `between` runs after each record, while the store waits for its reader. */
async function backUp(store, profile, between = async (_) => undefined) {
  const records = [];
  for await (const { record } of store.backups.readRecords({ profile })) {
    records.push(BackupRecord.decode(BackupRecord.encode(record).finish()));
    await between(record.kind);
  }
  return records;
}

async function restore(
  store,
  profile,
  records,
  { restoreId = randomUUID(), beforeEnd = async () => undefined } = {},
) {
  async function* requests() {
    yield { restoreId, profile };
    for (const record of records) yield { record };
    await beforeEnd();
    yield { record: { kind: { $case: 'end', end: {} } } };
  }
  return (await store.backups.restoreRecords(requests())).sessions;
}

const cutOff = () => Promise.reject(new Error('cut off'));
const fork = async (store, { sessionId }, request = {}) =>
  sessionOn(
    store,
    (await store.tree.forkSession({ sessionId, forkId: randomUUID(), ...request })).session.id,
  );
const at = (atEntryId) => ({ scope: { $case: 'atEntryId', atEntryId } });
const treeOf = async (store, { sessionId }) =>
  (await store.tree.readTree({ sessionId, filter: TreeFilter.ALL })).nodes;
const listOf = async (store, profile) => (await store.sessions.listSessions({ profile })).sessions;
const kinds = (records, $case) => records.flatMap(({ kind }) => (kind.$case === $case ? [kind[$case]] : []));
const upload = async (store, profile, chunk) => ({
  name: 'file',
  blob: (await store.blobs.putBlob(each([{ profile, chunk }]))).blob,
});

async function gcAnHourLater({ sql, gc }, { restoresToo = true } = {}) {
  await sql.batch([
    sql`update sessions set deleted_at = deleted_at - interval '1 hour'`,
    sql`update blobs set written_at = written_at - interval '1 hour'`,
    sql`update restores set active_at = active_at - interval '1 hour' where ${restoresToo}`,
  ]);
  return gc.reclaimStorage({ apply: true, writeGraceMinutes: 5 });
}

// The end-to-end test goes the other way too.
describe('from PGlite to Postgres', () => {
  const [from, to] = [useStore('pglite'), useStore('postgres')];

  test('every table is accounted for, and every column of those backed up comes back', async () => {
    const tables =
      await from.sql`select tablename from pg_tables where schemaname = current_schema()`.values();
    expect(tables.flat().sort()).toEqual(
      [...TABLES.backedUp, ...TABLES.derived, ...Object.keys(TABLES.excluded)].sort(),
    );

    const source = await newSession(from);
    const { sessionId } = source;
    const files = [
      await upload(from, 'default', randomBytes(600_000)),
      await upload(from, 'default', Buffer.alloc(0)),
    ];
    await source.turn('one', { message: { text: 'one \0', attachments: files } });
    await source.turn('long', { message: { text: 'x'.repeat(1_100_000) } });
    await from.tree.setLabel({ sessionId, entryId: 1, text: 'first' });
    const profile = 'default';
    const { task } = await from.tasks.addTask({
      profile,
      taskId: randomUUID(),
      text: 'Tidy',
      dueAt: new Date(),
    });
    await from.tasks.updateTask({ profile, task, state: TaskState.DONE, sessionId });
    const branch = await fork(from, source, at(2));
    await branch.turn('aside');
    await source.send('stopped');
    await (await source.claim()).commit([], PROCEED, { instructions: 'Be brief.' });
    await source.send('held', {
      message: { text: 'held', attachments: [await upload(from, 'default', randomBytes(9))] },
    });
    await source.send('cleared');
    await from.inputs.cancelInput({ sessionId, submissionId: 'cleared', revision: 1, requestId: 'undo' });
    await source.expireLease();
    await source.abort();
    const entries = Array.from({ length: 1001 }, (_, index) => ({
      aliases: [`e${index}`],
      body: { kind: { $case: 'userMessage', userMessage: { text: 'imported' } } },
    }));
    await from.imports.importSession(
      each([{ source: { format: 'pi', id: 'a' }, session: NEW_SESSION, entries, end: {} }]),
    );
    const work = { cron: '@yearly', timeZone: 'UTC', prompt: 'Tidy up' };
    const { schedule } = await from.schedules.addSchedule({ profile: 'default', name: 'yearly', work });

    expect(await restore(to, 'default', await backUp(from, 'default'))).toEqual({
      added: 3,
      schedules: ['yearly'],
      residents: [],
      tasks: 1,
      present: 0,
      interruptedIds: [],
      newIds: {},
    });

    for (const table of TABLES.backedUp) {
      const rowsOf = async ({ sql }) => [
        ...(await sql`select md5((to_jsonb(t) - ${OWN_TO_A_DATABASE[table] ?? []}::text[])::text) from ${sql(table)} as t order by 1`.values()),
      ];
      const rows = await rowsOf(from);
      expect([table, rows.length > 0, await rowsOf(to)]).toEqual([table, true, rows]);
    }
    expect(await listOf(to, 'default')).toEqual(await listOf(from, 'default'));
    expect((await to.schedules.listSchedules({ profile: 'default' })).schedules).toEqual([
      { ...schedule, id: expect.not.stringMatching(schedule.id) },
    ]);
    const restored = sessionOn(to, sessionId);
    await restored.send('more');
    expect((await restored.claim()).instructions).toBe('Be brief.');
    expect((await to.search.searchSessions({ profile: 'default', query: 'aside' })).hits).toMatchObject([
      { session: { id: branch.sessionId } },
    ]);
  });

  test("of another profile's session, or a deleted one, it holds only what forks see, and once", async () => {
    const source = await newSession(from, { profile: 'private' });
    const { sessionId } = source;
    await source.turn('shared');
    await source.turn('secret', {
      message: { text: 'secret', attachments: [await upload(from, 'private', randomBytes(9))] },
    });
    for (const [entryId, text] of [
      [1, 'old secret'],
      [1, 'kept'],
      [3, 'secret'],
    ])
      await from.tree.setLabel({ sessionId, entryId, text });
    const deleted = await fork(from, source, { ...at(2), profile: 'forks', title: 'fork' });
    await deleted.turn('inherited');
    const forks = [await fork(from, deleted), await fork(from, deleted)];
    await deleted.turn('later secret');
    await from.sessions.deleteSession({ sessionId: deleted.sessionId });

    const records = await backUp(from, 'forks');
    expect(JSON.stringify(records)).not.toMatch(/secret|"blob"/);
    expect(kinds(records, 'entries').flatMap(({ entries }) => entries)).toHaveLength(5);
    await restore(to, 'forks', records);
    await gcAnHourLater(to);
    for (const one of forks) expect(await treeOf(to, one)).toEqual(await treeOf(from, one));
    expect((await treeOf(to, forks[0]))[0].label).toBe('kept');
    expect(await restore(to, 'private', await backUp(from, 'private'))).toMatchObject({
      added: 1,
      newIds: {},
    });
  });

  test('a session that goes on meanwhile is saved as of one moment, and comes back interrupted', async () => {
    const session = await newSession(from, { profile: 'busy' });
    const { sessionId } = session;
    await session.send('a', { message: { text: 'go' } });
    const runner = await session.claim();
    await runner.call('begun', 'next');
    await runner.start('begun');
    // It fills a page, so the next input is read after it has been delivered.
    await session.send('b', { message: { text: 'b'.repeat(1_100_000) } });
    await session.send('c');
    const before = await session.read();

    let hasGoneOn = false;
    const records = await backUp(from, 'busy', async ({ $case }) => {
      if ($case !== 'inputs' || hasGoneOn) return;
      hasGoneOn = true;
      await runner.result('begun');
      await runner.result('next');
      await runner.answer('done');
      await (await session.claim()).answer('re: b');
      await session.send('d');
      await fork(from, session);
    });

    expect(await restore(to, 'busy', records)).toMatchObject({ added: 1, interruptedIds: [sessionId] });
    const restored = sessionOn(to, sessionId);
    expect(await restored.thread()).toEqual([
      'user: go',
      'model: call begun, call next',
      'begun: outcome-unknown',
      'next: outcome-unknown',
      'runCutShort',
    ]);
    expect(await restored.read()).toMatchObject({ activeRun: undefined, queuesHeld: true, pendingInputs: 2 });
    expect((await restored.waiting()).map((text) => text[0])).toEqual(['b', 'c']);
    expect(await restored.status('a')).toMatchObject({
      outcome: Outcome.INTERRUPTED,
      run: { state: RunState.INTERRUPTED },
    });
    await expect(restored.status('d')).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
    const { batch } = await to.gateway.readEvents({ sessionId, cursor: before.cursor });
    expect(batch.events.map(({ cursor }) => cursor - before.cursor)).toEqual([1, 2, 3, 4, 5]);
  });

  test('roles, summaries and agents come back, under new ids too', async () => {
    const role = { role: 'critic', roleInstructions: 'Find fault.' };
    const [parent, compacting] = [
      await newSession(from, { profile: 'long', ...role }),
      await newSession(from, { profile: 'long' }),
    ];
    await parent.send('delegate', { maxCostUsd: 2 });
    const runner = await parent.claim();
    await runner.call('task');
    let begun;
    const agent = new Promise((resolve) => (begun = resolve));
    await from.bus.subscribe(profileSessions('long'), ({ id, spawn }) => spawn && begun(id));
    await runner.commit([], { $case: 'spawn', spawn: { tasks: [{ callId: 'task', prompt: 'look' }] } });
    const agentId = await agent;
    await compacting.turn('one');
    await from.runs.compactSession({ sessionId: compacting.sessionId, runId: randomUUID(), focus: 'tests' });

    const { newIds, interruptedIds } = await restore(from, 'long-copy', await backUp(from, 'long'));
    expect(interruptedIds).toHaveLength(3);
    const copyOf = (id) => sessionOn(from, newIds[id]);
    const runsOf = async (id) =>
      (await from.gateway.readEvents({ sessionId: newIds[id] })).batch.events.flatMap(
        ({ change }) => change.run ?? [],
      );
    expect((await runsOf(parent.sessionId)).slice(-2)).toMatchObject([
      { state: RunState.WAITING, agents: [{ callId: 'task', sessionId: newIds[agentId] }] },
      { state: RunState.INTERRUPTED, agents: [], maxCostUsd: 2 },
    ]);
    expect(await copyOf(parent.sessionId).thread()).toContain('task: outcome-unknown');
    const parentId = newIds[parent.sessionId];
    expect(await copyOf(agentId).read()).toMatchObject({ parentId, spawn: { rootId: parentId, depth: 1 } });
    for (const copy of [parent.sessionId, agentId].map(copyOf)) {
      await copy.send('more');
      const { view, roleInstructions } = await copy.claim();
      expect({ role: view.session.role, roleInstructions }).toEqual(role);
    }
    expect((await runsOf(compacting.sessionId)).at(-1)).toMatchObject({
      state: RunState.INTERRUPTED,
      summary: { focus: 'tests' },
    });
    expect(await copyOf(compacting.sessionId).thread()).toEqual(['user: one', 'model: re: one']);
  });

  test('a session that is deleted and swept meanwhile is left out, and its fork is whole', async () => {
    const source = await newSession(from, { profile: 'swept' });
    await source.turn('one');
    await source.turn('two');
    const branch = await fork(from, source, at(2));
    const records = await backUp(from, 'swept', async ({ $case }) => {
      if ($case !== 'entries') return;
      await from.sessions.deleteSession({ sessionId: source.sessionId });
      await gcAnHourLater(from);
    });
    expect(await restore(to, 'swept', records)).toMatchObject({ added: 1 });
    await gcAnHourLater(to);
    expect(await treeOf(to, branch)).toEqual(await treeOf(from, branch));
  });

  test('a second restore adds only what is missing, and a taken id gives way to a new one', async () => {
    const source = await newSession(from, { profile: 'twice' });
    await source.turn('one');
    const branch = await fork(from, source);
    const records = await backUp(from, 'twice');
    await source.turn('since');
    expect(await restore(from, 'twice', records)).toMatchObject({ added: 0, present: 2 });

    await from.sessions.deleteSession({ sessionId: branch.sessionId });
    const { newIds, ...counts } = await restore(from, 'twice', records);
    expect(counts).toMatchObject({ added: 1, present: 1 });
    expect(await sessionOn(from, newIds[branch.sessionId]).thread()).toEqual(['user: one', 'model: re: one']);
    expect(await source.thread()).toHaveLength(4);
    expect(await restore(from, 'twice', records)).toMatchObject({ added: 0, present: 2 });

    const copies = (await restore(from, 'copy', records)).newIds;
    const sessionId = copies[source.sessionId];
    expect(await sessionOn(from, copies[branch.sessionId]).read()).toMatchObject({
      profile: 'copy',
      parentId: sessionId,
    });
    expect(await sessionOn(from, sessionId).status('one')).toMatchObject({
      answer: 're: one',
      input: { sessionId },
    });
    expect(JSON.stringify(await from.gateway.readEvents({ sessionId }))).not.toContain(source.sessionId);
  });

  async function backupOfFamily(profile) {
    const source = await newSession(from, { profile });
    const file = await upload(from, profile, randomBytes(9));
    await source.turn('one', { message: { text: 'one', attachments: [file] } });
    const branch = await fork(from, source);
    await branch.send('running');
    const checkRestored = async () => {
      await gcAnHourLater(to);
      expect(await treeOf(to, source)).toEqual(await treeOf(from, source));
      expect(await sessionOn(to, branch.sessionId).thread()).toEqual([
        ...(await branch.thread()),
        'runCutShort',
      ]);
      expect(
        await all(to.blobs.getBlob({ sessionId: branch.sessionId, sha256: file.blob.sha256 })),
      ).toHaveLength(1);
    };
    return { records: await backUp(from, profile), checkRestored };
  }

  test('cut off after any record, it shows nothing, and can be run again', async () => {
    const { records, checkRestored } = await backupOfFamily('cut');
    for (let count = 0; count <= records.length; count++) {
      await expect(restore(to, 'cut', records.slice(0, count), { beforeEnd: cutOff })).rejects.toThrow(
        'cut off',
      );
      expect(await listOf(to, 'cut')).toEqual([]);
    }
    const restoreId = randomUUID();
    expect(await restore(to, 'cut', records, { restoreId })).toMatchObject({ added: 2, newIds: {} });
    expect(await to.backups.settleRestore({ restoreId, abandon: true })).toEqual({
      state: RestoreState.PUBLISHED,
    });
    await checkRestored();
  });

  test('gc leaves a slow restore alone, and frees a silent one, which then fails', async () => {
    const { records, checkRestored } = await backupOfFamily('slow');
    let freed = 0;
    const sweep = async () => {
      // The first frees the fork, and with it the fork's hold on its source.
      for (let pass = 0; pass < 2; pass++) freed += (await gcAnHourLater(to)).entries.deleted;
    };
    await expect(restore(to, 'slow', records, { beforeEnd: sweep })).rejects.toMatchObject({
      code: ProblemCode.CONFLICT,
    });
    expect([freed, await listOf(to, 'slow')]).toEqual([4, []]);

    const beforeEnd = () => gcAnHourLater(to, { restoresToo: false });
    expect(await restore(to, 'slow', records, { beforeEnd })).toMatchObject({ added: 2, newIds: {} });
    await checkRestored();
  });

  test('of two restores at once, the later wins and the earlier changes nothing', async () => {
    const { records, checkRestored } = await backupOfFamily('race');
    const beforeEnd = async () => expect(await restore(to, 'race', records)).toMatchObject({ added: 2 });
    await expect(restore(to, 'race', records, { beforeEnd })).rejects.toMatchObject({
      code: ProblemCode.CONFLICT,
    });
    await checkRestored();
  });

  test('a gc that found the remains of a restore spares them once another has taken them over', async () => {
    const { records, checkRestored } = await backupOfFamily('late');
    await expect(restore(to, 'late', records, { beforeEnd: cutOff })).rejects.toThrow('cut off');
    const sweep = { sql: to.sql, apply: true, before: new Date(Date.now() - 60_000) };
    await to.sql`update sessions set deleted_at = deleted_at - interval '1 hour'`;
    await to.sql`update restores set active_at = active_at - interval '1 hour'`;
    const garbage = await findGarbage(to.sql, sweep.before);
    expect(garbage.flatMap(({ unseen }) => unseen)).not.toEqual([]);
    await restore(to, 'late', records, { beforeEnd: () => deleteGarbage(sweep, garbage) });
    await checkRestored();
  });
});
