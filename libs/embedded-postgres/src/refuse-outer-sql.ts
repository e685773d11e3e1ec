import { AsyncLocalStorage } from 'node:async_hooks';
import type { Sql } from 'postgres';
import { type Callable, interceptSql, type Query } from './intercept-sql';

const REFUSAL =
  'The outer sql was used inside sql.begin. It would wait for ever for the one connection: use the sql that begin passes in.';

/** Turns a deadlock, which a pool of several connections would hide, into an error at the line that causes it. */
export function refuseOuterSqlInTransaction(sql: Sql): Sql {
  const transactions = new AsyncLocalStorage<{ open: boolean }>();

  function onQuery(query: Query): void {
    const transaction = transactions.getStore();
    if (!transaction?.open) return;
    const { handler } = query;
    const refusal = new Error(REFUSAL);
    query.handler = Object.assign(() => (transaction.open ? query.reject(refusal) : handler(query)), handler);
  }

  function begin(...args: unknown[]): unknown {
    if (transactions.getStore()?.open) return Promise.reject(new Error(REFUSAL));
    const work = args.pop() as Callable;
    return (sql.begin as Callable)(...args, async (inner: unknown) => {
      const transaction = { open: true };
      try {
        const result = transactions.run(transaction, work, inner);
        return await (Array.isArray(result) ? Promise.all(result) : result);
      } finally {
        transaction.open = false;
      }
    });
  }

  return interceptSql(sql, { onQuery, begin });
}
