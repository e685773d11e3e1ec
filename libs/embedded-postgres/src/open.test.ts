import { randomBytes } from 'node:crypto';
import { createTestDatabase } from '@coppice/testing/servers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

const databases = {};
beforeAll(async () => {
  // A user's settings for some other database mustn't matter.
  Object.assign(process.env, { PGSSLMODE: 'require', PGDATABASE: 'theirs', PGTARGETSESSIONATTRS: 'standby' });
  databases.pglite = await createTestDatabase('pglite');
  for (const name of ['PGSSLMODE', 'PGDATABASE', 'PGTARGETSESSIONATTRS']) delete process.env[name];
  databases.postgres = await createTestDatabase('postgres');
}, 120_000);
afterAll(() => Promise.all(Object.values(databases).map((database) => database.close())));

const outcomes = async (queries) =>
  (await Promise.allSettled(queries)).map((result) => result.reason?.code ?? result.value[0]?.n ?? 'done');

describe.each(['postgres', 'pglite'])('on %s', (kind) => {
  test('pipelined statements each get their own answer, also after an error', async () => {
    const { sql } = databases[kind];
    // The second round uses prepared statements.
    for (let round = 0; round < 2; round++) {
      const queries = [1, 0, 2, 0, 4].map((divisor) => sql`select 8 / ${divisor}::int as n`);
      expect(await outcomes([...queries, sql`selec`, sql`select 7 as n`])).toEqual([
        8,
        '22012',
        4,
        '22012',
        2,
        '42601',
        7,
      ]);
    }
  });

  test('an error in a pipelined transaction rolls all of it back', async () => {
    const { sql } = databases[kind];
    await sql`create table pipelined (n int primary key)`;
    const insertAll = (numbers) =>
      sql.begin((tx) => numbers.map((n) => tx`insert into pipelined values (${n})`));
    await insertAll([1, 2]);
    await expect(insertAll([3, 1, 4])).rejects.toMatchObject({ code: '23505' });
    await expect(
      sql.batch([5, 2, 6].map((n) => sql`insert into pipelined values (${n})`)),
    ).rejects.toMatchObject({ code: '23505' });
    expect((await sql`select n from pipelined order by n`).map(({ n }) => n)).toEqual([1, 2]);
  });

  test('9 MB go in and come back whole', async () => {
    const bytes = randomBytes(9_000_000);
    const [{ echo }] = await databases[kind].sql`select ${bytes}::bytea as echo`;
    expect(bytes.equals(echo)).toBe(true);
  });

  test('an error that quotes the word PANIC is only an error', async () => {
    const { sql } = databases[kind];
    expect(await outcomes([sql`select ${'\nPANIC:  no'}::text::int`, sql`select 1 as n`])).toEqual([
      '22P02',
      1,
    ]);
  });
});

test('the outer sql inside a transaction is an error, though its fragments serve', async () => {
  const { sql } = databases.pglite;
  for (const misuse of [() => sql`select 1`, () => sql.unsafe('select 1'), () => sql.begin(() => 1)]) {
    await expect(sql.begin(misuse)).rejects.toThrow('outer sql was used inside sql.begin');
  }
  expect((await sql.begin((tx) => tx`select ${sql`${2}::int`} as ${sql('n')}`))[0]).toEqual({ n: 2 });
});

test('work beside a transaction, or left over from it, waits its turn', async () => {
  const { sql } = databases.pglite;
  let leftOver;
  const transaction = sql.begin((tx) => {
    leftOver = transaction.then(() => sql`select 3 as n`);
    return tx`select 1 as n`;
  });
  expect(await outcomes([transaction, sql`select 2 as n`])).toEqual([1, 2]);
  expect(await outcomes([leftOver])).toEqual([3]);
});

test('a new connection finds nothing of the last one', async () => {
  const { sql } = databases.pglite;
  const setting = async () => (await sql`select current_setting('work_mem') as value`)[0].value;
  const usual = await setting();
  await sql`set work_mem = '77MB'`;
  await sql.close();
  expect(await setting()).toBe(usual);
});

test('as writes pile up, checkpoints and vacuums run, but only between transactions', async () => {
  const { sql } = databases.pglite;
  const upkeep = async (sql) => {
    const [row] = await sql`
      select (select redo_lsn::text from pg_control_checkpoint()) as checkpoint,
        vacuum_count::int as vacuums, analyze_count::int as analyses, pg_table_size(relid)::int as bytes
      from pg_stat_user_tables where relname = 'churn'`;
    return row;
  };
  const rewrite = (sql) => sql`update churn set n = n + 1`;
  await sql`create table churn as select 0 as n, repeat('x', 1500) as filler from generate_series(1, 3000)`;
  const atFirst = await upkeep(sql);

  for (let round = 0; round < 20; round++) await rewrite(sql);
  const later = await upkeep(sql);
  expect(later.checkpoint).not.toBe(atFirst.checkpoint);
  expect(later.bytes).toBeLessThan(5 * atFirst.bytes);
  expect(later.analyses).toBeGreaterThan(atFirst.analyses);
  const [{ walBytes }] = await sql`select sum(size)::int as "walBytes" from pg_ls_waldir()`;
  expect(walBytes).toBeLessThanOrEqual(80 * 2 ** 20);

  const during = await sql.begin(async (tx) => {
    for (let round = 0; round < 5; round++) await rewrite(tx);
    return upkeep(tx);
  });
  expect(during).toMatchObject({ checkpoint: later.checkpoint, vacuums: later.vacuums });
  const after = await upkeep(sql);
  expect(after.checkpoint).not.toBe(later.checkpoint);
  expect(after.vacuums).toBeGreaterThan(later.vacuums);
});

test('however large a table is, ANALYZE holds 3,000 of its rows in memory', async () => {
  const notices = [];
  databases.sampled = await createTestDatabase('pglite', {
    onnotice: ({ message }) => notices.push(message),
  });
  const { sql } = databases.sampled;
  await sql`create table large as select generate_series(1, 40000) as n`;
  await sql`analyze verbose large`;
  expect(notices.join('\n')).toContain(' 3000 rows in sample');
});
