import type { Migration } from '../migrate';

export const fileChanges: Migration = {
  name: 'file changes',
  statements: `
    -- Any other change to a file refers to a blob, and is found by that reference.
    alter table entries add column has_unrecorded_change boolean not null default false;
    create index entries_with_unrecorded_change on entries (owner_id, id) where has_unrecorded_change;

    create table measured_changes (
      session_id uuid primary key references sessions on delete cascade,
      record bytea not null -- MeasuredChanges
    );
  `,
};
