import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ProblemCode } from '@coppice/protocol';
import { makeTempDir } from '@coppice/testing/servers';
import { expect, test } from 'vitest';
import { createDataDirectory, POSTGRES_MAJOR } from './data-directory';
import { openEmbeddedPostgres } from './index';
import { startChild } from './test-support/child';

async function storedNumbers(dir) {
  const { sql, close } = await openEmbeddedPostgres({ dir });
  return (await sql`select n from numbers order by n`.finally(close)).map(({ n }) => n);
}

const upTo = (count) => Array.from({ length: count }, (_, n) => n);

test('a second process is refused, and kill -9 of the first loses no acknowledged row', async () => {
  const dir = makeTempDir();
  const writer = await startChild(`
    const { sql } = await openEmbeddedPostgres({ dir: ${JSON.stringify(dir)} });
    await sql\`create table numbers (n int primary key)\`;
    for (let n = 0; ; n++) {
      await sql.begin((tx) => tx\`insert into numbers values (\${n})\`);
      console.log(n);
    }`);
  let acknowledged = 0;
  try {
    for (; acknowledged < 200; acknowledged++) expect(await writer.nextLine()).toBe(`${acknowledged}`);
    await expect(openEmbeddedPostgres({ dir })).rejects.toThrow(`${dir} is open in another process`);
  } finally {
    await writer.kill();
  }
  while (await writer.nextLine()) acknowledged++;

  expect((await storedNumbers(dir)).slice(0, acknowledged)).toEqual(upTo(acknowledged));
});

test('every commit is synced; a full disk fails all callers, says so, and loses nothing', async () => {
  const [dir, watchedDisk] = [makeTempDir(), makeTempDir()];
  const child = await startChild(
    `
    import { once } from 'node:events';
    const say = (what) => (error) => console.log(JSON.stringify({ what, code: error.code, message: error.message }));
    const { sql, close } = await openEmbeddedPostgres({ dir: ${JSON.stringify(dir)}, onFatal: say('fatal') });
    const insert = (n) => sql\`insert into numbers values (\${n})\`;
    const pause = () => (console.log('paused'), once(process.stdin, 'data'));
    await sql\`create table numbers (n int primary key)\`;
    await pause();
    for (let n = 0; n < 20; n++) await insert(n);
    await pause();
    await sql\`checkpoint\`;
    await pause();
    await Promise.all([insert(20).catch(say('running')), sql.begin((tx) => tx\`select 1\`).catch(say('waiting'))]);
    await insert(21).catch(say('later'));
    await close();
    process.stdin.destroy();`,
    { watchedDisk },
  );
  const syncsUntilPause = async () => {
    expect(await child.nextLine()).toBe('paused');
    const paths = readFileSync(join(watchedDisk, 'syncs'), 'utf8').split('\n').filter(Boolean);
    writeFileSync(join(watchedDisk, 'syncs'), '');
    return paths;
  };
  const reports = {};
  try {
    await syncsUntilPause();
    child.proceed();
    expect((await syncsUntilPause()).filter((path) => path.includes('/pg_wal/0'))).toHaveLength(20);
    child.proceed();
    expect(await syncsUntilPause()).toEqual(
      expect.arrayContaining([
        expect.stringContaining('/base/'),
        join(dir, 'data/pg_xact'),
        join(dir, 'data/global/pg_control'),
      ]),
    );

    writeFileSync(join(watchedDisk, 'full'), '');
    child.proceed();
    for await (const line of child.lines) {
      const { what, ...error } = JSON.parse(line);
      reports[what] = error;
    }
    expect(await child.exited).toEqual([0, null]);
  } finally {
    await child.kill();
  }

  const full = { code: ProblemCode.STORAGE_FULL, message: expect.stringMatching(/is full.*Free some space/) };
  expect(reports).toEqual({ fatal: full, running: full, waiting: full, later: full });
  expect(await storedNumbers(dir)).toEqual(upTo(20));
});

test('a kill during the first start leaves a folder that opens', async () => {
  const dir = makeTempDir();
  // The moment that does harm is when some of the files are there.
  const first = await startChild(`
    import { existsSync } from 'node:fs';
    const look = () =>
      existsSync(${JSON.stringify(join(dir, 'data.draft/PG_VERSION'))}) ? process.kill(process.pid, 'SIGKILL') : setImmediate(look);
    look();
    await openEmbeddedPostgres({ dir: ${JSON.stringify(dir)} });`);
  await first.exited;
  expect(readdirSync(dir).sort()).toEqual(['data.draft', 'lock']);

  const { sql, close } = await openEmbeddedPostgres({ dir });
  const [{ version }] = await sql`select current_setting('server_version_num')::int as version`.finally(
    close,
  );
  expect(Math.floor(version / 10_000)).toBe(POSTGRES_MAJOR);
  expect(readdirSync(dir).sort()).toEqual(['data', 'lock']);
}, 120_000);

test("another major's folder, or a damaged one, is refused by name", async () => {
  const dir = makeTempDir();
  await createDataDirectory(join(dir, 'data'));
  const versionFile = join(dir, 'data/PG_VERSION');
  writeFileSync(versionFile, '17\n');
  await expect(openEmbeddedPostgres({ dir })).rejects.toThrow(
    `is from Postgres 17, and this Coppice has Postgres ${POSTGRES_MAJOR}`,
  );

  rmSync(versionFile);
  await expect(openEmbeddedPostgres({ dir })).rejects.toThrow('PG_VERSION is missing');
  expect(existsSync(versionFile)).toBe(false);

  writeFileSync(versionFile, `${POSTGRES_MAJOR}\n`);
  writeFileSync(join(dir, 'data/global/pg_control'), 'not a control file');
  await expect(openEmbeddedPostgres({ dir })).rejects.toThrow(/has stopped: .*pg_control/);
});
