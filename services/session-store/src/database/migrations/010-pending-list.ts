import type { Migration } from '../migrate';

export const pendingList: Migration = {
  name: 'pending-list',
  statements: `
    -- The next migration sets it again.
    alter index search_pieces_by_term reset (gin_pending_list_limit);
  `,
};
