import { listSessions, watchProfile } from '@coppice/client/browser';
import { hasProblem, ProblemCode, type Session, SessionKind } from '@coppice/protocol';
import { type ReactNode, useEffect, useState } from 'react';
import { link } from '../gateway/link';
import { type Pages, queries, usePages } from '../gateway/requests';
import { checkSignIn } from '../gateway/sign-in';
import { waitingCount } from '../state/page-title';
import { forgetUnsent } from '../state/stored';
import { MoreButton } from '../ui/buttons';
import { attempt, Problem } from '../ui/notice';
import { AttemptsRow, groupAttempts } from './attempts-row';
import { SessionRow, waitsForAnswer } from './session-row';

const KINDS: Record<'Chats' | 'Background', SessionKind[]> = {
  Chats: [SessionKind.CHAT],
  Background: [SessionKind.SCHEDULED, SessionKind.SPAWNED],
};
type Tab = keyof typeof KINDS;

export function SessionLists({ profile, hidden }: { profile: string; hidden: boolean }): ReactNode {
  const [tab, setTab] = useState<Tab>('Chats');
  const [archived, setArchived] = useState(false);
  const { changes, error } = useProfileChanges(profile);
  const lists = {
    Chats: useList(profile, 'Chats', archived, changes),
    Background: useList(profile, 'Background', archived, changes),
  };
  const { sessions, pages } = lists[tab];
  // A spawned agent's question shows in its parent too, so it is counted there.
  const waiting = (name: Tab): number =>
    lists[name].sessions.filter((session) => waitsForAnswer(session) && !session.spawn).length;
  const allWaiting = waiting('Chats') + waiting('Background');
  useEffect(() => waitingCount.set(allWaiting), [allWaiting]);
  if (hidden) return null;

  return (
    <>
      <div className="tabs">
        {(['Chats', 'Background'] as const).map((name) => (
          <button key={name} aria-pressed={name === tab} onClick={() => setTab(name)}>
            {name}
            {waiting(name) > 0 && (
              <span className="count" title="Waiting for an answer">
                {waiting(name)}
              </span>
            )}
          </button>
        ))}
      </div>
      <div className="list">
        <Problem error={error ?? pages.error} />
        <ul>
          {[...groupAttempts(sessions)].map(([key, group]) =>
            group[0].attempt ? (
              <AttemptsRow key={key} attempts={group} />
            ) : (
              <SessionRow key={key} session={group[0]} />
            ),
          )}
        </ul>
        {pages.isSuccess && sessions.length === 0 && <p className="hint">{emptyText(tab, archived)}</p>}
        <MoreButton pages={pages}>Older sessions</MoreButton>
        {pages.isSuccess && (archived || !pages.hasNextPage) && (
          <button className="quiet more" onClick={() => setArchived(!archived)}>
            {archived ? 'Back to current sessions' : 'Archived'}
          </button>
        )}
      </div>
    </>
  );
}

function emptyText(tab: Tab, archived: boolean): string {
  if (archived) return 'Nothing is archived.';
  return tab === 'Chats' ? 'No sessions yet.' : 'Scheduled work and spawned agents appear here.';
}

function useList(
  profile: string,
  tab: Tab,
  archived: boolean,
  changes: Changes | undefined,
): { sessions: Session[]; pages: Pages<unknown> } {
  const kinds = KINDS[tab];
  const pages = usePages(
    ['sessions', profile, tab, archived],
    listSessions(link, { profile, kinds, archived }),
    { enabled: changes !== undefined },
  );
  const latest = new Map<string, Session>();
  for (const session of [
    ...(pages.data?.pages.flatMap((page) => page.sessions) ?? []),
    ...(changes?.values() ?? []),
  ])
    if (session.cursor >= (latest.get(session.id)?.cursor ?? 0)) latest.set(session.id, session);
  const sessions = [...latest.values()]
    .filter((session) => !session.deleted && session.archived === archived && kinds.includes(session.kind))
    .sort((a, b) => Number(b.updatedAt) - Number(a.updatedAt));
  return { sessions, pages };
}

/** The cached reads that may still list a deleted session. */
const READS_OF_OTHER_SESSIONS = ['search', 'session', 'forks', 'work'];

export type Changes = ReadonlyMap<string, Session>;

/** The sessions that have changed since the profile's lists were read. Unset until it is safe to read them. */
function useProfileChanges(profile: string): { changes?: Changes; error?: unknown } {
  const [state, setState] = useState<{ profile?: string; changes?: Changes; error?: unknown }>({});
  useEffect(() => {
    const leaving = new AbortController();
    const take = (session: Session | undefined): void => {
      if (!session) void queries.invalidateQueries({ queryKey: ['sessions', profile] });
      if (session?.deleted) forgetUnsent(session.id);
      if (!session || session.deleted)
        for (const name of READS_OF_OTHER_SESSIONS) void queries.invalidateQueries({ queryKey: [name] });
      setState(({ changes }) => ({
        profile,
        changes: session ? new Map(changes).set(session.id, session) : new Map(),
      }));
    };
    async function follow(): Promise<void> {
      for await (const session of watchProfile(link, profile, { signal: leaving.signal })) take(session);
    }
    follow().catch((error: unknown) => {
      if (leaving.signal.aborted) return;
      if (hasProblem(error, ProblemCode.UNAUTHENTICATED)) attempt(checkSignIn());
      else setState({ profile, error });
    });
    return () => leaving.abort();
  }, [profile]);
  return state.profile === profile ? state : {};
}
