import type { Migration } from '../migrate';

export const runningJobs: Migration = {
  name: 'running jobs',
  statements: `
    create table sessions_with_jobs (session_id uuid primary key references sessions on delete cascade);
  `,
};
