import { AsyncLocalStorage } from 'node:async_hooks';
import type { Sql } from 'postgres';

type Callable = (...args: unknown[]) => unknown;

/** The part of a postgres.js query that is used here. `handler` is called when it is run, so never for a fragment. */
interface Query {
  handler: (query: Query) => void;
  reject(error: Error): void;
}

const REFUSAL =
  'The outer sql was used inside sql.begin. It would wait for ever for the one connection: use the sql that begin passes in.';

/** Turns a deadlock, which a pool of several connections would hide, into an error at the line that causes it. */
export function refuseOuterSqlInTransaction(sql: Sql): Sql {
  const transactions = new AsyncLocalStorage<{ open: boolean }>();

  function guard(result: unknown): unknown {
    const transaction = transactions.getStore();
    if (!transaction?.open || !(result instanceof Promise && 'handler' in result)) return result;
    const query = result as unknown as Query;
    const { handler } = query;
    const refusal = new Error(REFUSAL);
    query.handler = Object.assign(() => (transaction.open ? query.reject(refusal) : handler(query)), handler);
    return query;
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

  const guarded =
    (makeQuery: unknown): Callable =>
    (...args) =>
      guard((makeQuery as Callable)(...args));
  const overrides: Record<PropertyKey, unknown> = {
    begin,
    unsafe: guarded(sql.unsafe.bind(sql)),
    batch: guarded(sql.batch.bind(sql)),
  };
  return new Proxy(sql, {
    apply: (target, _this, args) => guard(Reflect.apply(target, undefined, args)),
    get: (target, key): unknown =>
      Object.hasOwn(overrides, key) ? overrides[key] : Reflect.get(target, key),
  });
}
