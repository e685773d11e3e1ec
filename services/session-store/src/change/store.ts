import type { Bus } from '@coppice/bus';
import type { Jobs } from '@coppice/jobs';
import type { Home } from '@coppice/profile/home';
import type { Caller } from '@coppice/protocol';
import type { KeyedMutex } from '@coppice/runtime';
import type { Sql } from '../database/sql';
import type { GroupCommits } from './commit';
import type { Follower } from './follower';
import type { HostNotices } from './hosts';
import type { SessionCache } from './session-cache';

/** What one call to the store works with. */
export interface Store {
  readonly sql: Sql;
  readonly bus: Bus;
  readonly jobs: Jobs;
  readonly hosts: HostNotices;
  /** Runs `syncAgents` for a session in the background. */
  readonly scheduleAgentSync: (sessionId: string) => void;
  /** This process changes a session one change at a time, so that only another store can cause a retry. */
  readonly mutex: KeyedMutex;
  readonly cache: SessionCache;
  readonly commits: GroupCommits;
  readonly followers: Readonly<Record<'search' | 'rollout', Follower>>;
  readonly home: Home;
  readonly caller: Caller;
}
