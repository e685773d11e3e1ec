import { followSessions, readSessions } from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import type { Session } from '@coppice/protocol';
import { isSettled } from '@coppice/thread';
import { plural } from '@coppice/thread/words';
import { type ReactNode, useEffect, useState } from 'react';
import { link } from '../gateway/link';
import { useNowEachSecond } from '../state/timers';
import { Problem } from '../ui/notice';
import { AttemptCard } from './attempt-card';

/** With more, each card leaves out its files and its answer, so that all fit. */
const MAX_DETAILED_CARDS = 8;
const MAX_REREADS = 15;
const REREAD_MS = 1000;

export function AttemptsView({ session }: { session: Session }): ReactNode {
  const { sessionIds = [], check = '' } = session.attempt ?? {};
  const { sessions, error } = useFollowedSessions(sessionIds);
  const now = useNowEachSecond(sessions?.some(({ activeRun }) => activeRun) ?? false);
  const working = sessions?.filter((each) => !isSettled(each)).length ?? 0;
  const passed = sessions?.filter(({ attempt }) => attempt?.checkPassed).length ?? 0;
  return (
    <section className="scroller attempts" aria-label="Attempts">
      <Problem error={error} />
      {!sessions && !error && <p className="status running">Reading the attempts</p>}
      {sessions && (
        <p role="status">
          <b>{plural(sessions.length, 'attempt')}</b>
          {working > 0 && ` · ${working} at work`}
          {check && (
            <>
              {' '}
              · {passed} passed <code>{showControls(check)}</code>
            </>
          )}
        </p>
      )}
      <ul>
        {sessions?.map((each) => (
          <AttemptCard
            key={each.id}
            session={each}
            now={now}
            isDetailed={sessions.length <= MAX_DETAILED_CARDS}
          />
        ))}
      </ul>
    </section>
  );
}

function useFollowedSessions(ids: readonly string[]): { sessions?: Session[]; error?: unknown } {
  const [sessions, setSessions] = useState<Session[]>();
  const [error, setError] = useState<unknown>();
  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    async function follow(): Promise<void> {
      let found = await readSessions(link, ids);
      setSessions(found);
      // They are stored one by one, and the list of sessions leads here from the first on.
      for (let tries = 0; tries < MAX_REREADS && found.at(-1)?.id !== ids.at(-1); tries++) {
        await new Promise((resolve) => setTimeout(resolve, REREAD_MS));
        signal.throwIfAborted();
        setSessions((found = await readSessions(link, ids)));
      }
      await followSessions(link, found, { signal, onChange: setSessions });
    }
    follow().catch((failure: unknown) => signal.aborted || setError(failure));
    return () => leaving.abort();
  }, [ids.join()]);
  return { sessions, error };
}
