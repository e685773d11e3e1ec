import type { Bus } from '@coppice/bus';
import type { Jobs } from '@coppice/jobs';
import type { Home } from '@coppice/profile/home';
import type { Caller } from '@coppice/protocol';
import type { RecentSessions } from './change/recent-sessions';
import type { SessionTurns } from './change/session-turns';
import type { Sql } from './database/sql';
import type { Follower } from './followers/follower';

/** What one call to the store works with. */
export interface Store {
  readonly sql: Sql;
  readonly bus: Bus;
  readonly jobs: Jobs;
  /** Has a session catch up with its spawned agents, in the background. */
  readonly tendAgentsOf: (sessionId: string) => void;
  readonly turns: SessionTurns;
  readonly recent: RecentSessions;
  readonly followers: Readonly<Record<'search' | 'rollout', Follower>>;
  readonly home: Home;
  readonly caller: Caller;
}
