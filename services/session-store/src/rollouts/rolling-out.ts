import { rm } from 'node:fs/promises';
import type { Home } from '@coppice/profile/home';
import { required, RolloutMark, type StoredSession } from '@coppice/protocol';
import { EntryWriter, headerLine, titleLine } from '@coppice/transcripts/write';
import type { Sql } from '../database/sql';
import { readBearing } from '../export/bearing';
import { readPage } from '../export/history';
import type { Duty } from '../followers/advance';
import { leafFor } from '../tree/position';
import { appendLines, cutToMark, rolloutPath } from './file';
import { withLease } from './lease';

/** Keeps each session's file as its row says: plain, compressed while it is archived, and gone once it is deleted. */
export function rollingOut(sql: Sql, home: Home): Duty {
  return {
    name: 'rollout',
    async step({ stored, revision }) {
      const { id } = required(stored.session, 'the session');
      // Another store may have followed a later change since this one was read.
      const { lastEntryId } = await withLease(sql, id, async (mark) =>
        mark.revision > revision ? mark : { ...(await writeNext(sql, home, stored, mark)), revision },
      );
      return { reachedId: lastEntryId, statements: [] };
    },
  };
}

async function writeNext(
  sql: Sql,
  home: Home,
  stored: StoredSession,
  last: RolloutMark,
): Promise<RolloutMark> {
  const session = required(stored.session, 'the session');
  const { archived, deleted } = session;
  const [path, otherPath] = [rolloutPath(home, session, archived), rolloutPath(home, session, !archived)];
  if (deleted) {
    await Promise.all([path, otherPath].map((each) => rm(each, { force: true })));
    return RolloutMark.create({ lastEntryId: stored.lastEntryId });
  }

  const goesOn = last.sizeBytes > 0 && last.compressed === archived && (await cutToMark(path, last));
  const from = goesOn
    ? last
    : RolloutMark.create({ compressed: archived, lastEntryId: stored.firstOwnEntryId - 1 });
  const { lines, reached } = await nextLines(sql, stored, from);
  const mark = await appendLines(path, reached, lines);
  if (mark.lastEntryId === stored.lastEntryId) await rm(otherPath, { force: true });
  return mark;
}

async function nextLines(
  sql: Sql,
  stored: StoredSession,
  from: RolloutMark,
): Promise<{ lines: string; reached: RolloutMark }> {
  const session = required(stored.session, 'the session');
  const writer = new EntryWriter({ readBearing: (exclusion) => readBearing(sql, session.id, exclusion) });
  let lines = from.sizeBytes === 0 ? headerLine(session) : '';
  let reached = from;
  for (const entry of await readPage(sql, session.id, from.lastEntryId, stored.lastEntryId)) {
    for await (const line of writer.linesOf(entry)) lines += line;
    reached = { ...reached, lastEntryId: entry.id, leafId: leafFor(entry) };
  }

  const { title, leafId } = session;
  const isUntold = reached.title !== title || reached.leafId !== leafId;
  if (reached.lastEntryId < stored.lastEntryId || !isUntold) return { lines, reached };
  return { lines: lines + titleLine(session), reached: { ...reached, title, leafId } };
}
