import type { SessionView } from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import { type ReactNode, useEffect } from 'react';
import { Link } from 'wouter';
import { Chat } from '../chat/chat';
import { chooseProfile } from '../sessions/profile';
import { SessionLink } from '../sessions/session-link';
import { usePageTitle } from '../state/page-title';
import { usePendingJump } from '../tree/jump';
import { TreeView } from '../tree/tree-view';
import { BackToList } from '../ui/buttons';
import { Problem } from '../ui/notice';
import { titleOf } from '../ui/words';
import { GoalBar } from './goal';
import { JobsBar } from './jobs';
import { SessionMenu } from './session-menu';
import { useLiveSession } from './use-live-session';

export function SessionPage({ id, tab }: { id: string; tab: string | undefined }): ReactNode {
  const { view, error } = useLiveSession(id);
  if (view && !view.session.deleted) return <OpenSession view={view} showsTree={tab === 'tree'} />;
  if (!view && !error) return null;
  return (
    <div className="blank">
      <h1>This session isn't available</h1>
      <Problem error={error ?? 'It was deleted.'} />
      <Link href="/">All sessions</Link>
    </div>
  );
}

function OpenSession({ view, showsTree }: { view: SessionView; showsTree: boolean }): ReactNode {
  const { session } = view;
  const home = `/sessions/${session.id}`;
  usePageTitle(titleOf(session));
  usePendingJump(session.id);
  useEffect(() => chooseProfile(session.profile), [session.profile]);
  return (
    <>
      <header className="page-head">
        <BackToList />
        <div className="heading">
          <h1 className="clipped">{titleOf(session)}</h1>
          <p className="clipped">
            {session.parentId && (
              <>
                <SessionLink id={session.parentId}>{session.spawn ? 'Parent' : 'Source'}</SessionLink> ·{' '}
              </>
            )}
            {[session.role, showControls(session.cwd)].filter(Boolean).join(' · ')}
          </p>
        </div>
        <nav className="tabs" aria-label="Views">
          <Link href={home} aria-current={!showsTree && 'page'}>
            Chat
          </Link>
          <Link href={`${home}/tree`} aria-current={showsTree && 'page'}>
            Tree
          </Link>
        </nav>
        <SessionMenu session={session} />
      </header>
      <GoalBar session={session} />
      <JobsBar session={session} />
      {showsTree ? <TreeView session={session} /> : <Chat view={view} />}
    </>
  );
}
