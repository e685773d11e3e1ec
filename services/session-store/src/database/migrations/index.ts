import type { Migration } from '../migrate';
import { sessions } from './001-sessions';
import { search } from './002-search';
import { schedules } from './003-schedules';
import { waitingPlans } from './004-waiting-plans';
import { runningJobs } from './005-running-jobs';
import { fileChanges } from './006-file-changes';
import { team } from './007-team';
import { channels } from './008-channels';
import { residentsAndTasks } from './009-residents-and-tasks';
import { pendingList } from './010-pending-list';
import { searchBlocks } from './011-search-blocks';

/** Append only: a released migration never changes. */
export const MIGRATIONS: readonly Migration[] = [
  sessions,
  search,
  schedules,
  waitingPlans,
  runningJobs,
  fileChanges,
  team,
  channels,
  residentsAndTasks,
  pendingList,
  searchBlocks,
];
