import type { Sql } from 'postgres';
import { withBareDatabase } from './bare-database';
import { timeSideBySide } from './measure';
import { callModel, createSessions, MODES, type Product, takeTurn, withProduct } from './product';
import { printTable, showRatio, showTiming } from './report';
import { createTextSource } from './varied-text';

const ROUNDS = { rounds: 300, warmUpRounds: 100 };
const SESSIONS = 40;

export async function benchTurn(): Promise<void> {
  const rows = [['Mode', 'Turn', 'Model call alone', 'Bare commit', 'Turn less the call, in commits']];
  for (const mode of MODES) {
    const row = await withProduct(mode, (product) => withBareDatabase(mode, (sql) => measure(product, sql)));
    rows.push([mode, ...row]);
  }
  printTable('One turn: 1 KB in, 1 KB out, in sessions of up to 10 turns', rows);
}

async function measure(product: Product, sql: Sql): Promise<string[]> {
  const nextText = createTextSource();
  const sessionIds = await createSessions(product, SESSIONS);
  let turns = 0;
  await sql`create table notes (id serial primary key, body text)`;

  const { turn, call, commit } = await timeSideBySide(
    {
      turn: () => takeTurn(product, sessionIds[turns++ % SESSIONS] ?? '', nextText()),
      call: () => callModel(product.model, [nextText()]),
      commit: () => sql`insert into notes (body) values (${nextText()})`,
    },
    ROUNDS,
  );
  return [
    ...[turn, call, commit].map(showTiming),
    showRatio((turn.medianMs - call.medianMs) / commit.medianMs),
  ];
}
