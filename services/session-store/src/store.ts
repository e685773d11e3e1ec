import type { Bus } from '@coppice/bus';
import type { Caller } from '@coppice/protocol';
import type { SessionTurns } from './change/session-turns';
import type { Sql } from './database/sql';
import type { Follower } from './followers/follower';

/** What one call to the store works with. */
export interface Store {
  readonly sql: Sql;
  readonly bus: Bus;
  readonly turns: SessionTurns;
  readonly followers: Readonly<Record<'search', Follower>>;
  readonly caller: Caller;
}
