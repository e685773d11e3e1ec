import { CoppiceError } from '@coppice/protocol';
import type { Sql } from 'postgres';
import { type Callable, interceptSql } from './intercept-sql';

/** postgres.js tells a running query only that its connection closed. This tells it why the engine stopped. */
export function failWithCause(sql: Sql): Sql {
  return interceptSql(sql, {
    onQuery(query) {
      const reject = query.reject.bind(query);
      query.reject = (error) => reject(unwrap(error));
    },
    async begin(...args) {
      try {
        return await (sql.begin as Callable)(...args);
      } catch (error) {
        throw unwrap(error);
      }
    },
  });
}

function unwrap(error: unknown): unknown {
  const { code, cause } = (error ?? {}) as { code?: unknown; cause?: unknown };
  return code === 'CONNECTION_CLOSED' && cause instanceof CoppiceError ? cause : error;
}
