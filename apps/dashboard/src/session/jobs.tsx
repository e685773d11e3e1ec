import { showControls } from '@coppice/markup';
import type { BackgroundJob, Session } from '@coppice/protocol';
import { jobState, OUTSIDE_SANDBOX } from '@coppice/thread';
import { SquareTerminal } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { changeNow } from '../gateway/link';
import { useCanWrite } from '../gateway/sign-in';
import { useNow } from '../state/timers';
import { attempt } from '../ui/notice';

export function JobsBar({ session }: { session: Session }): ReactNode {
  const jobs = [...session.jobs, ...session.endedJobs];
  if (jobs.length === 0) return null;
  return (
    <ul className="jobs" aria-label="Jobs">
      {jobs.map((job) => (
        <JobRow key={job.id} sessionId={session.id} job={job} />
      ))}
    </ul>
  );
}

function JobRow({ sessionId, job }: { sessionId: string; job: BackgroundJob }): ReactNode {
  const canWrite = useCanWrite();
  const now = useNow();
  const [isStopping, setStopping] = useState(false);
  const command = showControls(job.command);
  const stop = (): void => {
    setStopping(true);
    attempt(changeNow(sessionId, (handle) => handle.stopJobs(job.id)).finally(() => setStopping(false)));
  };
  return (
    <li data-ended={job.ending !== ''}>
      <SquareTerminal />
      <div>
        <code className="clipped" title={`${command} (${job.id})`}>
          {command}
        </code>
        {job.urls.map((url) => (
          <JobUrl key={url} url={url} />
        ))}
        {job.outsideSandbox && <span className="outside">{OUTSIDE_SANDBOX}</span>}
        <span className="state">{showControls(jobState(job, now))}</span>
      </div>
      {canWrite && !job.ending && (
        <button className="quiet" aria-label={`Stop ${command}`} disabled={isStopping} onClick={stop}>
          Stop
        </button>
      )}
    </li>
  );
}

/** The host reports it, and only a web address may become a link. */
function JobUrl({ url }: { url: string }): ReactNode {
  if (!/^https?:\/\//i.test(url)) return <span>{showControls(url)}</span>;
  return (
    <a href={url} target="_blank" rel="noopener noreferrer">
      {showControls(url)}
    </a>
  );
}
