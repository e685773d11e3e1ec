import type { Sql } from '../database/sql';

export interface Sweep {
  readonly sql: Sql;
  readonly apply: boolean;
  /** What was written since then is left alone. */
  readonly before: Date;
}

/** As many as one statement looks at, so that live work gets its turns on an embedded database. */
export const ROWS_A_STEP = 2000;
