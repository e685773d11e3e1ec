import type { SessionHandle } from '@coppice/client';
import type { BackgroundJob } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openSession } from '../../gateway';
import { entryJson } from '../../json/events';
import { sessionJson } from '../../json/sessions';
import { sessionLines } from '../../render/session';
import { Transcript } from '../../render/transcript';

const JOB_LIST_MS = 2000;

export async function show(cli: Cli, [id]: string[]): Promise<Report> {
  const { handle, session: stored } = await openSession(cli, id);
  const [rollout, jobs] = await Promise.all([handle.rollout(), currentJobs(handle)]);
  const session = { ...stored, jobs: jobs ?? stored.jobs };
  return {
    json: { ...sessionJson(session), rolloutPath: rollout.path },
    lines: sessionLines(session, rollout),
  };
}

/** The session's own list trails the host's by a moment. One try, since a host that is offline mustn't hold this up. */
function currentJobs({ id, link }: SessionHandle): Promise<BackgroundJob[] | undefined> {
  return link.client.jobs.listJobs({ sessionId: id }, { signal: AbortSignal.timeout(JOB_LIST_MS) }).then(
    ({ jobs }) => jobs,
    () => undefined,
  );
}

export async function context(cli: Cli, [id]: string[]): Promise<Report> {
  const { handle, session } = await openSession(cli, id);
  const transcript = Transcript.onStdout(cli.screen);
  const entries = await handle.context();
  if (cli.format === 'text') for (const entry of entries) transcript.entry(entry);
  return { json: { sessionId: session.id, entries: entries.map(entryJson) } };
}
