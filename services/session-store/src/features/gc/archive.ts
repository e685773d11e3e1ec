import {
  ArchiveReport,
  type ArchiveSessionsRequest,
  enumNames,
  required,
  type Session,
  SessionKind,
} from '@coppice/protocol';
import { projectOfSession } from '@coppice/thread';
import { changeSession } from '../../change/change-session';
import type { SessionChange } from '../../change/session-change';
import type { Store } from '../../change/store';
import type { Sql } from '../../database/sql';
import { readSessionOrTombstone, toSession } from '../../rows/sessions';
import { type Activity, readListed } from '../sessions/list';

const SESSIONS_A_PAGE = 200;
const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;

type Verdict = 'skippedActive' | 'keptNewestGlobal' | 'keptNewestPerCwd' | 'keptRecent' | 'wouldArchive';

/** Archiving is one commit to a session's row. Its rollout follows, as it does any other change. */
export async function archiveSessions(store: Store, request: ArchiveSessionsRequest): Promise<ArchiveReport> {
  const report = ArchiveReport.create();
  // Each kind is ranked by itself, so that a burst of spawned sessions gets no chat archived.
  for (const kind of enumNames(SessionKind)) {
    const judge = judgeBy(request, Date.now());
    for await (const session of newestFirst(store.sql, request.profile, kind)) {
      const verdict = judge(session);
      report.scanned++;
      report[verdict]++;
      if (request.apply && verdict === 'wouldArchive' && (await archive(store, session))) report.archived++;
    }
  }
  return report;
}

/** The function that this returns must get the sessions newest first. */
function judgeBy(rules: ArchiveSessionsRequest, nowMs: number): (session: Session) => Verdict {
  let rank = 0;
  const ranksByCwd = new Map<string, number>();
  return (session) => {
    const { activeRun, pendingInputs, resident, updatedAt } = session;
    const cwd = `${session.host} ${projectOfSession(session)}`;
    const idleMs = nowMs - required(updatedAt, 'updatedAt').getTime();
    if (activeRun || resident || pendingInputs > 0 || idleMs < rules.writeGraceMinutes * MINUTE_MS)
      return 'skippedActive';
    const rankInCwd = (ranksByCwd.get(cwd) ?? 0) + 1;
    ranksByCwd.set(cwd, rankInCwd);
    if (++rank <= rules.retainNewestGlobal) return 'keptNewestGlobal';
    if (rankInCwd <= rules.retainNewestPerCwd) return 'keptNewestPerCwd';
    return idleMs < rules.coldArchiveAfterDays * DAY_MS ? 'keptRecent' : 'wouldArchive';
  };
}

async function* newestFirst(sql: Sql, profile: string, kind: string): AsyncGenerator<Session> {
  let before: Activity | undefined;
  do {
    const listing = { profile, cwd: '', kinds: [kind], archived: [false], before };
    const page = await readListed(sql, listing, SESSIONS_A_PAGE);
    yield* page.map(toSession);
    before = page[SESSIONS_A_PAGE - 1];
  } while (before);
}

/** False if the session has changed since it was judged. */
async function archive(store: Store, { id, cursor, updatedAt }: Session): Promise<boolean> {
  const decide = (change: SessionChange): boolean => {
    if (change.session.cursor !== cursor) return false;
    change.activeAt = required(updatedAt, 'updatedAt');
    change.updateSession({ archived: true });
    return true;
  };
  const isArchived = await changeSession(store, id, decide, () => readSessionOrTombstone(store, id));
  await store.followers.rollout.catchUp(store.sql`id = ${id}`);
  return isArchived;
}
