import { finishReview, type ReviewOptions, startReview } from '@coppice/client/browser';
import { hasProblem, ProblemCode, type Session } from '@coppice/protocol';
import { findingsMessage } from '@coppice/thread';
import { ScanSearch } from 'lucide-react';
import { type ReactNode, useEffect } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { sendMessage } from '../composer/outbox';
import { link } from '../gateway/link';
import { Cell, useCell } from '../state/cell';
import { unsent } from '../state/stored';
import { Fold } from '../ui/fold';
import { Markdown } from '../ui/markup';
import { notify } from '../ui/notice';

/** What stops each session's review. It goes on while the user looks at another view. */
const underWay = new Cell<Readonly<Partial<Record<string, AbortController>>>>({});

function findingsOf(sessionId: string): Cell<string> {
  return unsent('findings', sessionId, '');
}

/** The id of the agent that is at work. It is stored, since that agent goes on through a reload. */
function reviewerOf(sessionId: string): Cell<string> {
  return unsent('reviewer', sessionId, '');
}

/** Takes up the review that an earlier load of the page began, if there is one. */
export function beginReview(
  sessionId: string,
  options: Pick<ReviewOptions, 'focus' | 'turnEntryId'> = {},
): void {
  if (underWay.get()[sessionId]) return;
  const stop = new AbortController();
  const { signal } = stop;
  const reviewer = reviewerOf(sessionId);
  async function review(): Promise<void> {
    const reviewerId = reviewer.get() || (await startReview(link, sessionId, { ...options, signal }));
    reviewer.set(reviewerId);
    const findings = await finishReview(link, reviewerId, signal).finally(() => reviewer.set(''));
    findingsOf(sessionId).set(findings.trim() || 'The reviewer gave no answer.');
  }

  underWay.set({ ...underWay.get(), [sessionId]: stop });
  void review()
    .catch((error: unknown) => signal.aborted || hasProblem(error, ProblemCode.STOPPED) || notify(error))
    .finally(() => underWay.set({ ...underWay.get(), [sessionId]: undefined }));
}

export function ReviewButton({
  sessionId,
  turnEntryId,
}: {
  sessionId: string;
  turnEntryId: number;
}): ReactNode {
  return (
    <button
      title="Have a fresh agent, which can only read, look these changes over"
      aria-busy={useCell(underWay)[sessionId] !== undefined}
      onClick={() => beginReview(sessionId, { turnEntryId })}
    >
      <ScanSearch /> Review
    </button>
  );
}

export function ReviewBar({ session }: { session: Session }): ReactNode {
  const stop = useCell(underWay)[session.id];
  const cell = findingsOf(session.id);
  const findings = useCell(cell);
  const reviewerId = useCell(reviewerOf(session.id));
  useEffect(() => {
    if (reviewerOf(session.id).get()) beginReview(session.id);
  }, [session.id, reviewerId]);

  function send(): void {
    sendMessage(session, { text: findingsMessage(findings), attachments: [] }, { isVerbatim: true });
    cell.set('');
    navigate(`/sessions/${session.id}`);
  }

  if (stop)
    return (
      <div className="choices" role="status">
        <span className="status running">
          {reviewerId ? 'A fresh agent is looking the changes over' : 'Starting the review'}
        </span>
        <button onClick={() => stop.abort()}>Stop</button>
      </div>
    );
  if (!findings) return null;
  return (
    <section className="choices findings" aria-label="Review">
      <Fold summary={<b>The reviewer's findings</b>} startsOpen>
        <div tabIndex={0}>
          <Markdown text={findings} />
        </div>
      </Fold>
      <button onClick={() => cell.set('')}>Dismiss</button>
      <button onClick={send}>Have the agent fix them</button>
    </section>
  );
}
