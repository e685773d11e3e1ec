import { showControls } from '@coppice/markup';
import type { FileDiff, Landing, Session, Worktree } from '@coppice/protocol';
import { landingText, noWorktreeError, resolvingText, sizeOfFiles } from '@coppice/thread';
import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { FileLine, Remarks, Size } from '../changes/file-parts';
import { handleOf } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { Dialog, openDialog } from '../ui/dialog';
import { Fold } from '../ui/fold';
import { Diff } from '../ui/markup';
import { notify, Problem } from '../ui/notice';
import { PathList } from '../ui/path-list';

const MAX_LISTED_FILES = 200;

export function openLanding({ id, worktree }: Session, { undo = false } = {}): void {
  if (worktree) openDialog(<LandDialog sessionId={id} worktree={worktree} undo={undo} />);
  else notify(noWorktreeError());
}

export function useLandingPreview(sessionId: string, undo = false): UseQueryResult<Landing> {
  return useRead(
    ['landing', sessionId, undo],
    (signal) => handleOf(sessionId).worktree.previewLanding({ undo }, signal),
    { gcTime: 0 },
  );
}

function LandDialog(props: { sessionId: string; worktree: Worktree; undo: boolean }): ReactNode {
  const { sessionId, worktree, undo } = props;
  const read = useLandingPreview(sessionId, undo);
  const preview = read.error ? undefined : read.data;
  const hasConflicts = preview !== undefined && preview.conflicts.length > 0;
  const canResolve = hasConflicts && !undo;
  const canLand = !hasConflicts && !!preview?.files.length;
  const source = showControls(worktree.source);

  async function land(): Promise<void> {
    const landing = await handleOf(sessionId).worktree.land({ undo });
    const text = landingText(landing, { isApplied: true, undo, source: worktree.source });
    if (landing.conflicts.length === 0) return notify(text);
    void read.refetch();
    throw new Error(text);
  }

  async function resolve(): Promise<void> {
    const { conflicts } = await handleOf(sessionId).worktree.resolveConflicts();
    notify(resolvingText(conflicts));
    navigate(`/sessions/${sessionId}`);
  }

  return (
    <Dialog
      title={undo ? 'Undo the landing' : `Land ${showControls(worktree.branch)}`}
      verb={canResolve ? 'Have the agent resolve them' : undo ? 'Undo the landing' : 'Land'}
      disabled={read.isFetching || !(canLand || canResolve)}
      onSubmit={canResolve ? resolve : land}
    >
      <p className="landing">
        {undo ? 'This puts back what the latest landing changed in ' : 'This changes the working files in '}
        <code>{source}</code>.{' '}
        {undo
          ? 'The work stays on its branch.'
          : 'Your own changes stay, and nothing is staged or committed.'}
      </p>
      <Problem error={read.error} />
      {read.isPending && <p className="status running">Comparing the files</p>}
      {hasConflicts && (
        <PathList
          tone="problem"
          heading={
            undo
              ? "These have changed since the landing, so it can't be undone:"
              : 'These conflict with your checkout, so nothing can land. The agent can resolve that in its worktree:'
          }
          items={preview.conflicts.map((path) => ({ path }))}
        />
      )}
      {preview && !hasConflicts && <LandingFiles files={preview.files} />}
      <PathList tone="warning" heading="Left out, and only in the worktree:" items={preview?.leftOut ?? []} />
    </Dialog>
  );
}

function LandingFiles({ files }: { files: readonly FileDiff[] }): ReactNode {
  if (files.length === 0) return <p>No file would change.</p>;
  return (
    <div className="landing-files">
      <Size size={sizeOfFiles(files)} />
      {files.slice(0, MAX_LISTED_FILES).map((file) => (
        <Fold key={file.path} className="tool" summary={<FileLine file={file} />}>
          <Remarks file={file} />
          {file.diff ? <Diff diff={file.diff} /> : <p className="hint">There is no diff to show.</p>}
        </Fold>
      ))}
      {files.length > MAX_LISTED_FILES && <p className="hint">And {files.length - MAX_LISTED_FILES} more.</p>}
    </div>
  );
}
