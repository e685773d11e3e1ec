import { showControls } from '@coppice/markup';
import type { Entry, Session } from '@coppice/protocol';
import {
  CHECK_NOTE_SOURCE,
  presentEntry,
  type SessionOutcome,
  summaryCells,
  summaryOf,
  worktreeStateText,
} from '@coppice/thread';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { FileLine, Size } from '../changes/file-parts';
import { handleOf } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { useCanWrite } from '../gateway/sign-in';
import { Fold } from '../ui/fold';
import { Code } from '../ui/markup';
import { Problem } from '../ui/notice';
import { attemptName, withoutColours } from '../ui/words';
import { openLanding } from '../worktree/land-dialog';

const MAX_LISTED_FILES = 5;
/** The answer and the check's note are among these, unless much else followed them. */
const LAST_ENTRIES = 10;
const MAX_ANSWER_CHARACTERS = 400;

const TONES: Record<SessionOutcome, string> = {
  running: 'running',
  checking: 'running',
  suspended: 'waiting',
  completed: '',
  failed: 'failing',
  interrupted: 'failing',
  idle: '',
};

export function AttemptCard(props: { session: Session; now: Date; isDetailed: boolean }): ReactNode {
  const { session, now, isDetailed } = props;
  const { changeSize, worktree, activeRun } = session;
  const { outcome, problem, checkPassed } = summaryOf(session, now);
  const cells = summaryCells(session, now);
  const canWrite = useCanWrite();
  const home = `/sessions/${session.id}`;
  const name = attemptName(session);
  return (
    <li className="attempt" aria-label={name} data-landed={worktree?.landed} data-detailed={isDetailed}>
      <header>
        <h2>
          <Link href={home} title={showControls(cells.branch)}>
            {name}
          </Link>
        </h2>
        <span className={`status ${worktree?.landed ? 'healthy' : TONES[outcome]}`}>
          {(!activeRun && worktreeStateText(worktree)) || cells.outcome}
        </span>
        <p className="clipped" title={showControls(cells.model)}>
          {showControls(cells.model)}
        </p>
      </header>
      <p className="measures">
        {changeSize?.files ? <Size size={changeSize} /> : <span>{!activeRun && 'No change'}</span>}
        <span>{[cells.cost, cells.time].filter(Boolean).join(' · ')}</span>
      </p>
      <div>
        {checkPassed !== undefined && (
          <Fold
            summary={<span className={checkPassed ? 'passed' : 'trouble'}>Check {cells.check}</span>}
            startsOpen={isDetailed}
          >
            <CheckOutput session={session} />
          </Fold>
        )}
        <Problem error={problem} />
      </div>
      <div>{isDetailed && !activeRun && <Details session={session} />}</div>
      <div className="choices">
        <Link href={`${home}/changes`}>Changes</Link>
        <Link href={home}>{outcome === 'suspended' ? 'Answer' : 'Chat'}</Link>
        {canWrite && worktree && (
          <button
            className={checkPassed && !worktree.landed ? 'primary' : undefined}
            disabled={!!activeRun || !changeSize?.files}
            onClick={() => openLanding(session, { undo: worktree.landed })}
          >
            {worktree.landed ? 'Undo…' : 'Land…'}
          </button>
        )}
      </div>
    </li>
  );
}

function useLastEntries({ id, leafId }: Session): Entry[] | undefined {
  const read = (signal: AbortSignal): Promise<{ entries: Entry[] }> =>
    handleOf(id).tree.threadPage({ entryId: leafId, limit: LAST_ENTRIES }, signal);
  return useRead(['last-entries', id, leafId], read, { staleTime: Infinity }).data?.entries;
}

function CheckOutput({ session }: { session: Session }): ReactNode {
  const entries = useLastEntries(session);
  const note = entries?.findLast(
    ({ body }) => body?.kind?.$case === 'note' && body.kind.note.source === CHECK_NOTE_SOURCE,
  );
  const shown = note && presentEntry(note);
  if (shown?.type !== 'note') return entries && <p className="hint">Its output is in the chat.</p>;
  return <Code code={withoutColours(shown.text).trim() || '(no output)'} />;
}

function Details({ session }: { session: Session }): ReactNode {
  const { id, cursor, changeSize } = session;
  const files = useRead(
    ['first-files', id, cursor],
    (signal) => handleOf(id).changes.files({ stat: true }).page({ limit: MAX_LISTED_FILES }, signal),
    { gcTime: 0, placeholderData: (earlier) => earlier },
  ).data?.files;
  const reply = useLastEntries(session)
    ?.map((entry) => presentEntry(entry))
    .findLast((shown) => shown.type === 'reply');
  const moreFiles = (changeSize?.files ?? 0) - (files?.length ?? Infinity);
  return (
    <>
      <ul className="changed-files">
        {files?.map((file) => (
          <li key={file.path}>
            <FileLine file={file} />
          </li>
        ))}
        {moreFiles > 0 && <li className="hint">And {moreFiles} more.</li>}
      </ul>
      {reply?.text && <p className="answer">{showControls(reply.text.slice(0, MAX_ANSWER_CHARACTERS))}</p>}
    </>
  );
}
