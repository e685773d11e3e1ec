// Copies a host's jobs into their sessions, so that clients see them, and notes each ending in the thread once.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import {
  hasProblem,
  JobsRevision,
  type ListSessionJobsResponse,
  ProblemCode,
  required,
} from '@coppice/protocol';
import type { Logger } from '@coppice/runtime';
import { jobEndNote } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../change/store';

const RETRY_PAUSE_MS = 1000;
/** The session's other changes wait meanwhile. */
const LIST_TIMEOUT_MS = 1000;
const LOST_ENDING = 'Coppice or its workspace host was restarted.';

/** Until `signal` aborts, brings a session up to date whenever one of its jobs changes. */
export async function followJobs(
  signal: AbortSignal,
  store: Store,
  host: string,
  log: Logger,
): Promise<void> {
  const client = store.hosts.clientOf(host);
  let known: JobsRevision | undefined;
  while (!signal.aborted) {
    try {
      const { revision, sessionIds } = await client.waitForJobChanges({ known }, { signal });
      // A new host can't name the sessions whose jobs ended with the last one.
      const stored =
        revision?.instanceId === known?.instanceId ? [] : await readSessionsWithJobs(store, host);
      const ids = [...new Set([...sessionIds, ...stored])];
      const outcomes = await Promise.allSettled(ids.map((id) => syncJobs(store, host, id)));
      const failure = outcomes.find((outcome) => outcome.status === 'rejected');
      if (failure) throw failure.reason;
      known = revision;
    } catch (error) {
      log.debug({ err: error }, "The host's jobs weren't copied");
      known = undefined;
      await sleep(RETRY_PAUSE_MS, undefined, { signal }).catch(() => undefined);
    }
  }
}

async function readSessionsWithJobs({ sql }: Store, host: string): Promise<string[]> {
  const rows = await sql<{ id: string }[]>`
    select id from sessions_with_jobs join sessions on id = session_id where host = ${host}`;
  return rows.map(({ id }) => id);
}

async function syncJobs(store: Store, host: string, sessionId: string): Promise<void> {
  try {
    await changeSession(store, sessionId, async (change) => {
      // A host has a say only in its own sessions.
      if (change.session.host !== host) return;
      // Asked after the session is read, so an older answer can't be committed over another store's newer one.
      const options = { signal: AbortSignal.timeout(LIST_TIMEOUT_MS) };
      applyJobs(change, await store.hosts.clientOf(host).listSessionJobs({ sessionId }, options));
    });
  } catch (error) {
    if (!hasProblem(error, ProblemCode.NOT_FOUND)) throw error;
    await store.sql`delete from sessions_with_jobs where session_id = ${sessionId}`;
  }
}

function applyJobs(
  change: SessionChange,
  { jobs, unreadEndings, readEndings, revision }: ListSessionJobsResponse,
): void {
  const { session, sql } = change;
  const known = change.stored.jobsRevision ?? JobsRevision.create();
  const isSameHost = known.instanceId === revision?.instanceId;
  const endings = unreadEndings
    .filter((ended) => !isSameHost || ended.revision > known.count)
    .map(({ job }) => required(job, 'the job'));
  const lost = isSameHost ? [] : session.jobs.map((job) => ({ ...job, urls: [], ending: LOST_ENDING }));
  const endedJobs = [...session.endedJobs, ...lost, ...endings].filter(({ id }) => !readEndings.includes(id));
  if (isDeepStrictEqual([jobs, endedJobs], [session.jobs, session.endedJobs])) return;

  // It isn't the user's activity, so `--continue` mustn't pick the session for it.
  change.activeAt = session.updatedAt ?? change.now;
  change.stored.jobsRevision = revision;
  change.updateSession({ jobs, endedJobs });
  change.write(
    jobs.length > 0
      ? sql`insert into sessions_with_jobs values (${session.id}) on conflict do nothing`
      : sql`delete from sessions_with_jobs where session_id = ${session.id}`,
  );
  if (!session.activeRun) noteEndedJobs(change);
}

/** For an idle session that leaves its host, which then ends its jobs. */
export function endJobsForMove(change: SessionChange): void {
  const { id, jobs } = change.session;
  change.stored.jobsRevision = undefined;
  if (jobs.length === 0) return;
  const endedJobs = jobs.map((job) => ({ ...job, urls: [], ending: 'The session moved to another host.' }));
  change.updateSession({ jobs: [], endedJobs });
  change.write(change.sql`delete from sessions_with_jobs where session_id = ${id}`);
  noteEndedJobs(change);
}

/** Call it only where no tool call is open and no reply is being written. */
export function noteEndedJobs(change: SessionChange): void {
  const { endedJobs } = change.session;
  if (endedJobs.length === 0) return;
  // The step that brought a job's last result may come before the host's next report.
  const read = change.stored.progress?.jobs?.readEndings ?? [];
  change.updateSession({ endedJobs: [] });
  for (const job of endedJobs.filter(({ id }) => !read.includes(id)))
    change.append({ $case: 'note', note: jobEndNote(job) });
}
