import type { Sql } from 'postgres';

export type Callable = (...args: unknown[]) => unknown;

/** The part of a postgres.js query that is used here. `handler` is called when it is run, so never for a fragment. */
export interface Query {
  handler: (query: Query) => void;
  reject(error: unknown): void;
}

export interface Interceptor {
  /** Sees each query that is made outside `begin`'s own sql, before it runs. */
  onQuery(query: Query): void;
  readonly begin: Callable;
}

export function interceptSql(sql: Sql, interceptor: Interceptor): Sql {
  const intercepted =
    (makeQuery: unknown): Callable =>
    (...args) => {
      const made = (makeQuery as Callable)(...args);
      if (made instanceof Promise && 'handler' in made) interceptor.onQuery(made as unknown as Query);
      return made;
    };
  const tag = intercepted(sql);
  const overrides: Record<PropertyKey, unknown> = {
    begin: interceptor.begin,
    unsafe: intercepted(sql.unsafe.bind(sql)),
    batch: intercepted(sql.batch.bind(sql)),
  };
  return new Proxy(sql, {
    apply: (_target, _this, args: unknown[]) => tag(...args),
    get: (target, key): unknown =>
      Object.hasOwn(overrides, key) ? overrides[key] : Reflect.get(target, key),
  });
}
