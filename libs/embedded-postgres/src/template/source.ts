// The build runs this file, and replaces it with one that reads the result from dist/.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setWasmFlags } from '../wasm-flags';
import { packFolder } from './archive';

/** The archive depends on these alone. The last names the version of PGlite. */
const INPUTS = ['source.ts', 'archive.ts', '../../package.json'];

/** An empty database's folder, packed. Making one takes seconds, so a checkout keeps it. */
export async function readTemplate(): Promise<Buffer> {
  const hash = createHash('sha256');
  for (const input of INPUTS) hash.update(await readFile(join(import.meta.dirname, input)));
  const path = join(
    import.meta.dirname,
    `../../../../.cache/empty-database-${hash.digest('hex').slice(0, 16)}`,
  );
  if (existsSync(path)) return readFile(path);

  await mkdir(dirname(path), { recursive: true });
  const draft = await mkdtemp(`${path}-`);
  try {
    await createEmptyDatabase(join(draft, 'data'));
    await writeFile(join(draft, 'archive'), await packFolder(join(draft, 'data')));
    await rename(join(draft, 'archive'), path);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return readFile(path);
}

async function createEmptyDatabase(dataDir: string): Promise<void> {
  const { PGlite } = await import('@electric-sql/pglite');
  setWasmFlags();
  const pglite = await PGlite.create(dataDir);
  // They are two thirds of the files, and serve only to make more databases, which PGlite couldn't open.
  for (const name of ['template0', 'template1']) {
    await pglite.exec(`alter database ${name} is_template false`);
    await pglite.exec(`drop database ${name}`);
  }
  // After a clean stop only the log's last file is read, and a new one is nearly all zeros.
  await pglite.exec('select pg_switch_wal()');
  await pglite.exec('checkpoint');
  const { rows } = await pglite.query<{ name: string }>(
    'select pg_walfile_name(pg_current_wal_lsn()) as name',
  );
  await pglite.close();
  const walDir = join(dataDir, 'pg_wal');
  for (const name of await readdir(walDir)) {
    if (/^[\dA-F]{24}$/.test(name) && name !== rows[0]?.name) await rm(join(walDir, name));
  }
}
