import { withStackDatabase } from '@coppice/testing';
import { createSession, databaseBytes, MODES, type Product, takeTurn, withProduct } from './product';
import { printTable, showBytes } from './report';
import { createTextSource } from './varied-text';

const TURNS = 1000;
const TABLES_SHOWN = 6;

export async function benchSize(): Promise<void> {
  const rows = [['Mode', 'Empty', `After ${TURNS} turns`, 'Added']];
  for (const mode of MODES) rows.push([mode, ...(await withProduct(mode, measure))]);
  printTable('The database of one session, with its search index', rows);
}

async function measure(product: Product): Promise<string[]> {
  const nextText = createTextSource();
  const empty = await databaseBytes(product);
  const sessionId = await createSession(product);
  for (let turn = 0; turn < TURNS; turn++) await takeTurn(product, sessionId, nextText());
  const full = await databaseBytes(product);
  if (product.cluster.mode === 'stack') await printLargestTables(product);
  return [empty, full, full - empty].map(showBytes);
}

async function printLargestTables({ cluster }: Product): Promise<void> {
  const tables = await withStackDatabase(
    cluster,
    (sql) => sql<{ name: string; rows: number; indexes: number }[]>`
      select relname as name, pg_table_size(relid)::float8 as rows, pg_indexes_size(relid)::float8 as indexes
      from pg_stat_user_tables order by pg_total_relation_size(relid) desc limit ${TABLES_SHOWN}`,
  );
  printTable("The stack's largest tables", [
    ['Table', 'Rows', 'Indexes'],
    ...tables.map(({ name, rows, indexes }) => [name, showBytes(rows), showBytes(indexes)]),
  ]);
}
