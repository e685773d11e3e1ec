import { createTestDatabase } from '@coppice/testing';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { newSession, openStore, reply, sessionOn } from '../../test/test-store';
import { migrate } from './migrate';
import { MIGRATIONS } from './migrations';
import { POSTGRES_OPTIONS } from './sql';

let database;
beforeEach(async () => {
  database = await createTestDatabase('postgres', POSTGRES_OPTIONS);
});
afterEach(() => database.close());

const applied = async () =>
  (await database.sql`select name from migrations order by version`).map((row) => row.name);

test('stores that start together on an empty database apply each migration once', async () => {
  await Promise.all([1, 2, 3, 4].map(() => migrate(database.connect(), MIGRATIONS)));
  expect(await applied()).toEqual(MIGRATIONS.map(({ name }) => name));
});

test('an upgrade marks the plans that wait, as the store does when one is made', async () => {
  const store = await openStore(database.sql);
  async function planned() {
    const session = await newSession(store, { settings: { model: 'fake/coder', planning: true } });
    await session.send('how?');
    const plan = { $case: 'plan', plan: { text: 'Like this' } };
    await (await session.claim()).commit([reply('Like this'), plan], { $case: 'finish', finish: true });
    return session;
  }
  const [waiting, busy, deleted] = [await planned(), await planned(), await planned()];
  const [labelled, discussed, dropped] = [await planned(), await planned(), await planned()];
  await store.tree.setLabel({ sessionId: labelled.sessionId, entryId: 1, text: 'here' });
  await discussed.turn('why so?');
  await store.sessions.configureSession({ sessionId: dropped.sessionId, settings: { planning: false } });
  const expected = [waiting, labelled, discussed].map(({ sessionId }) => sessionId).sort();
  await busy.send('and then?');
  await store.sessions.deleteSession({ sessionId: deleted.sessionId });
  await (await newSession(store)).turn('no plan');
  await store.stop();
  const marked = async () =>
    (await database.sql`select id from sessions where plan_waits order by id`).map(({ id }) => id);
  expect(await marked()).toEqual(expected);

  await database.sql`alter table sessions drop column plan_waits`;
  await database.sql`delete from migrations where version >= 4`;
  await migrate(database.sql, MIGRATIONS.slice(0, 4));
  expect(await marked()).toEqual(expected);
});

test('of two new stores on an old database one is killed mid-migration, and the data opens whole', async () => {
  const old = await openStore(database.sql);
  const session = await newSession(old);
  await session.send('from the old version');
  await (await session.claim()).answer('kept');

  // It rewrites every entry in place, so running it in part, or twice, would show.
  const upgrade = {
    name: 'upgrade',
    statements: `
      alter table entries add column rewrites integer not null default 0;
      update entries set rewrites = rewrites + 1;
      select pg_advisory_xact_lock(7);
      alter table entries add constraint rewritten_once check (rewrites <= 1);`,
  };
  await old.stop();
  const gate = await database.sql.reserve();
  await gate`select pg_advisory_lock(7)`;
  const starts = [1, 2].map(() =>
    migrate(database.connect(), [...MIGRATIONS, upgrade]).then(
      () => 'migrated',
      () => 'killed',
    ),
  );

  let killed = [];
  while (killed.length === 0) {
    killed = await gate`
      select pg_terminate_backend(pid) from pg_locks
      where locktype = 'advisory' and objid = 7 and not granted
        and database = (select oid from pg_database where datname = current_database())`;
  }
  await Promise.race(starts);
  await gate`select pg_advisory_unlock(7)`;
  gate.release();

  expect((await Promise.all(starts)).sort()).toEqual(['killed', 'migrated']);
  expect(await applied()).toEqual([...MIGRATIONS.map(({ name }) => name), 'upgrade']);
  expect([...(await database.sql`select rewrites from entries`)]).toEqual([{ rewrites: 1 }, { rewrites: 1 }]);
  expect(await sessionOn(old, session.sessionId).thread()).toEqual([
    'user: from the old version',
    'model: kept',
  ]);
});

test('an older build refuses a newer schema by name', async () => {
  await migrate(database.sql, [...MIGRATIONS, { name: 'from the future', statements: 'select 1' }]);
  await expect(openStore(database.sql)).rejects.toThrow(/schema \d+ \("from the future"\).*Upgrade Coppice/);
});
