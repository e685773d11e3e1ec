import { showControls } from '@coppice/markup';
import type { Session } from '@coppice/protocol';
import { worktreeStateText } from '@coppice/thread';
import { GitBranch } from 'lucide-react';
import type { ReactNode } from 'react';
import { useCanWrite } from '../gateway/sign-in';
import { openDiscard } from './discard-dialog';
import { openLanding } from './land-dialog';

export function WorktreeBar({ session }: { session: Session }): ReactNode {
  const canWrite = useCanWrite();
  const { worktree, activeRun } = session;
  if (!worktree) return null;
  const { branch, path, landed, discarded } = worktree;
  const whenIdle = { disabled: !!activeRun, title: activeRun && 'The session is busy' };
  return (
    <section className="worktree" aria-label="Worktree">
      <div>
        <GitBranch />
        <code className="clipped" title={showControls(path)}>
          {showControls(branch)}
        </code>
        <span className={landed ? 'status healthy' : 'status'}>
          {worktreeStateText(worktree) || 'not landed'}
        </span>
      </div>
      {canWrite && (
        <div>
          <button
            className={landed ? 'quiet' : undefined}
            {...whenIdle}
            onClick={() => openLanding(session, { undo: landed })}
          >
            {landed ? 'Undo the landing…' : 'Land…'}
          </button>
          {!discarded && (
            <button className="quiet" {...whenIdle} onClick={() => openDiscard(session)}>
              Discard…
            </button>
          )}
        </div>
      )}
    </section>
  );
}
