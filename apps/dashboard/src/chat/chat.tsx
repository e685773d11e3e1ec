import type { SessionView } from '@coppice/client/browser';
import type { Run } from '@coppice/protocol';
import { type ReactNode, useEffect, useEffectEvent } from 'react';
import { useSearchParams } from 'wouter';
import { attachFiles } from '../composer/attach';
import { Composer } from '../composer/composer';
import { Queue } from '../composer/queue';
import { stopRun } from '../composer/control-run';
import { useCanWrite } from '../gateway/sign-in';
import { Transcript } from './transcript';
import { useThreadWindow } from './use-thread-window';

export function Chat({ view }: { view: SessionView }): ReactNode {
  const { session } = view;
  const targetId = Number(/^\d{1,15}$/.exec(useSearchParams()[0].get('entry') ?? '') ?? 0);
  const thread = useThreadWindow(view, targetId);
  const canWrite = useCanWrite();
  useEscapeToStop(canWrite ? session.activeRun : undefined);
  return (
    <div
      className="chat"
      onDragOver={(event) => event.dataTransfer.types.includes('Files') && event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length === 0) return;
        event.preventDefault();
        if (canWrite) attachFiles(session, event.dataTransfer.files);
      }}
    >
      <Transcript view={view} thread={thread} targetId={targetId} />
      <div className="dock">
        <Queue view={view} />
        {canWrite ? (
          <Composer view={view} onSent={thread.follow} />
        ) : (
          <p className="hint">Your token can only read.</p>
        )}
      </div>
    </div>
  );
}

/** The run is the one that was drawn last, so a late stop can't reach the next. */
function useEscapeToStop(run: Run | undefined): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (!run || event.key !== 'Escape' || event.repeat || event.isComposing || event.defaultPrevented) return;
    // These take Escape for themselves.
    if (document.querySelector('dialog[open], :popover-open, [type=search]:focus')) return;
    stopRun(run);
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => onKey(event);
    addEventListener('keydown', listener);
    return () => removeEventListener('keydown', listener);
  }, []);
}
