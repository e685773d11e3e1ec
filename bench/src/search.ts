import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { findHome, rolloutsDir } from '@coppice/profile/home';
import { DEFAULT_PROFILE, required } from '@coppice/protocol';
import { withStackDatabase } from '@coppice/testing';
import { untilFollowed } from './followers';
import { timeSideBySide } from './measure';
import { type Product, withProduct } from './product';
import { printTable, showRatio, showTiming } from './report';
import { PLANTED, seedCorpus } from './search-corpus';

const ENTRIES = Number(process.env['BENCH_ENTRIES'] ?? 1_000_000);
const ROUNDS = { rounds: 15, warmUpRounds: 5, repeats: { search: 10 } };
const PAGE = 20;

const run = promisify(execFile);

export async function benchSearch(): Promise<void> {
  if (await run('rg', ['--version']).catch(() => undefined)) return withProduct('stack', measureSpeed);
  console.error('"search" was not run: it needs ripgrep (`rg`) on the PATH.');
  process.exitCode = 1;
}

async function measureSpeed(product: Product): Promise<void> {
  const { client, cluster } = product;
  const startedAt = performance.now();
  await withStackDatabase(cluster, async (sql) => {
    await seedCorpus(sql, ENTRIES);
    await untilFollowed(sql);
    console.log(`Stored and indexed in ${((performance.now() - startedAt) / 1000).toFixed(0)} s`);
    await sql`vacuum analyze`;
  });

  const rollouts = rolloutsDir(findHome(cluster.env), DEFAULT_PROFILE);
  const rows = [['Entries with the word', `Search, ${PAGE} sessions`, 'rg -l', 'Faster by']];
  for (const [query, every] of Object.entries(PLANTED)) {
    const jobs = {
      search: () => client.search.searchSessions({ query, limit: PAGE }),
      ripgrep: () => run('rg', ['--no-config', '-l', '-i', '-F', query, rollouts], { maxBuffer: Infinity }),
    };
    const files = (await jobs.ripgrep()).stdout.trim().split('\n');
    const ids = (await jobs.search()).hits.map(({ session }) => required(session, 'the session').id);
    if (
      ids.length !== Math.min(PAGE, files.length) ||
      !ids.every((id) => files.some((file) => file.includes(id)))
    )
      throw new Error(`Search and ripgrep disagree on "${query}".`);

    const { search, ripgrep } = await timeSideBySide(jobs, ROUNDS);
    const ratio = showRatio(ripgrep.medianMs / search.medianMs);
    rows.push([`1 in ${every.toLocaleString('en')}`, showTiming(search), showTiming(ripgrep), ratio]);
  }
  printTable(`Search over ${ENTRIES.toLocaleString('en')} entries of 1 KB, on the stack`, rows);
}
