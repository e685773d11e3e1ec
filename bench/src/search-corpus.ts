import { randomUUID } from 'node:crypto';
import { DEFAULT_PROFILE, EntryBody, SessionKind, StoredSession } from '@coppice/protocol';
import type { Sql } from 'postgres';
import { createTextSource } from './varied-text';

const ENTRIES_A_SESSION = 100;

/** Each word is put in one of so many entries. */
export const PLANTED = { rareword: 20_011, scarceword: 1009, usualword: 101, commonword: 2 };

/** Writes sessions as rows, which the store then indexes and writes rollouts of. */
export async function seedCorpus(sql: Sql, entries: number): Promise<void> {
  const nextText = createTextSource();
  await sql`insert into profiles (name) values (${DEFAULT_PROFILE}) on conflict do nothing`;
  for (let first = 1; first <= entries; first += ENTRIES_A_SESSION) {
    const texts = Array.from({ length: ENTRIES_A_SESSION }, (_, index) => {
      const planted = Object.entries(PLANTED).filter(([, every]) => (first + index) % every === 0);
      return [nextText(512), ...planted.map(([word]) => word), nextText(512)].join(' ');
    });
    await insertSession(sql, randomUUID(), texts);
  }
}

async function insertSession(sql: Sql, id: string, texts: string[]): Promise<void> {
  const times = { createdAt: new Date(), updatedAt: new Date() };
  const session = {
    id,
    profile: DEFAULT_PROFILE,
    kind: SessionKind.CHAT,
    cwd: '/',
    leafId: texts.length,
    ...times,
  };
  const stored = StoredSession.create({ session, firstOwnEntryId: 1, lastEntryId: texts.length });
  const bodies = texts.map((text) =>
    EntryBody.encode({ kind: { $case: 'userMessage', userMessage: { text, attachments: [] } } }).finish(),
  );
  await sql.batch([
    sql`
      insert into sessions (
        id, profile, kind, cwd, updated_at, revision, decided_at_revision, busy, pending_inputs, queues_held,
        last_entry_id, tip_id, horizon_id, record
      ) values (
        ${id}, ${session.profile}, 'chat', ${session.cwd}, ${session.updatedAt}, 1, 0, false, 0, false,
        ${texts.length}, 0, 0, ${StoredSession.encode(stored).finish()}
      )`,
    sql`insert into entry_ranges (session_id, first_id, owner_id) values (${id}, 1, ${id})`,
    sql`
      insert into entries (owner_id, id, parent_id, segment_id, created_at, kind, place, body)
      select ${id}::uuid, id, id - 1, 1, now(), 'userMessage', '', body
      from unnest(${bodies}::bytea[]) with ordinality as given (body, id)`,
  ]);
}
