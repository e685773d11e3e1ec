import {
  type BackupRecord,
  checkProfileAccess,
  type IndexedSession,
  type ReadRecordsRequest,
  type ReadRecordsResponse,
} from '@coppice/protocol';
import type { Sql } from '../database/sql';
import { listSchedules } from '../schedules/list';
import type { Store } from '../store';
import { BlobReader } from './read-blobs';
import { EntryReader } from './read-entries';
import { readInputs } from './read-inputs';
import { type Moment, readMoment } from './read-moment';
import { readAliases, readEventRecords } from './read-rows';

const SESSIONS_A_RECORD = 1000;

/** Each read is one short statement, so a backup holds nothing that live work or gc would wait for. */
export async function* readRecords(
  { sql, caller }: Store,
  { profile }: ReadRecordsRequest,
): AsyncIterable<ReadRecordsResponse> {
  checkProfileAccess(caller, profile);
  const index = await readIndex(sql, profile);
  for (let start = 0; start < index.length; start += SESSIONS_A_RECORD)
    yield {
      record: {
        kind: { $case: 'index', index: { sessions: index.slice(start, start + SESSIONS_A_RECORD) } },
      },
    };

  const blobs = new BlobReader(sql);
  const entries = new EntryReader(sql, blobs);
  for (const { sessionId } of index) {
    const moment = await readMoment(sql, sessionId);
    if (!moment) continue;
    for await (const kind of readSession(sql, moment, entries, blobs)) yield { record: { kind } };
  }

  let cursor = '';
  do {
    const page = await listSchedules({ sql }, { profile, limit: 0, cursor });
    for (const schedule of page.schedules) yield { record: { kind: { $case: 'schedule', schedule } } };
    cursor = page.nextCursor;
  } while (cursor);
}

/**
 * One statement, before any session's moment: a later fork could see entries that its source's moment lacks.
 * Sources come before their forks, which then have little to add.
 */
function readIndex(sql: Sql, profile: string): Promise<IndexedSession[]> {
  return sql<IndexedSession[]>`
    select id as "sessionId",
      json_agg(json_build_object('firstId', first_id, 'ownerId', owner_id) order by first_id) as ranges
    from sessions join entry_ranges on session_id = id
    where profile = ${profile} and deleted_at is null
    group by id order by max(first_id), id`;
}

async function* readSession(
  sql: Sql,
  moment: Moment,
  entries: EntryReader,
  blobs: BlobReader,
): AsyncIterable<BackupRecord['kind']> {
  yield* readInputs(sql, moment, blobs);
  yield* entries.read(moment);
  yield* readEventRecords(sql, moment);
  if (moment.session.import) yield* readAliases(sql, moment);
  // gc takes nothing that a living session has, so if it lives now, all that was read is whole.
  const [living] = await sql`select id from sessions where id = ${moment.sessionId} and deleted_at is null`;
  if (living) yield { $case: 'session', session: moment.session };
}
