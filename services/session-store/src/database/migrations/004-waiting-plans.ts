import { StoredSession } from '@coppice/protocol';
import { openPlanOf } from '@coppice/thread';
import type { Migration } from '../migrate';

const SESSIONS_A_PAGE = 1000;

export const waitingPlans: Migration = {
  name: 'waiting plans',
  statements: `
    alter table sessions add column plan_waits boolean not null default false;
    create index sessions_with_waiting_plan on sessions (id) where plan_waits;
  `,
  async backfill(transaction) {
    for (let afterId: string | undefined = '00000000-0000-0000-0000-000000000000'; afterId;) {
      const page: { id: string; record: Uint8Array }[] = await transaction`
        select id, record from sessions where id > ${afterId} and deleted_at is null and not busy
        order by id limit ${SESSIONS_A_PAGE}`;
      const waiting = page.flatMap(({ id, record }) => {
        const { session } = StoredSession.decode(record);
        return session && openPlanOf(session) !== 0 ? id : [];
      });
      if (waiting.length > 0)
        await transaction`update sessions set plan_waits = true where id = any(${waiting}::uuid[])`;
      afterId = page[SESSIONS_A_PAGE - 1]?.id;
    }
  },
};
