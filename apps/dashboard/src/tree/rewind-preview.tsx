import { showControls } from '@coppice/markup';
import { enumName, RewindAction, type RewindResponse, type RewoundFile } from '@coppice/protocol';
import { laterCommitsText } from '@coppice/thread';
import { type ReactNode, useState } from 'react';
import { handleOf } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { Check } from '../ui/dialog';
import { Fold } from '../ui/fold';
import { Diff } from '../ui/markup';
import { Problem } from '../ui/notice';

const MAX_UNFOLDED_FILES = 3;

interface RewindPreviewState {
  readonly preview: RewindResponse | undefined;
  readonly error: unknown;
  readonly isFetching: boolean;
  readonly force: boolean;
  readonly setForce: (force: boolean) => void;
  readonly refresh: () => void;
}

export function useRewindPreview(
  sessionId: string,
  { entryId, paths }: { entryId: number; paths?: string[] },
  enabled = true,
): RewindPreviewState {
  const [force, setForce] = useState(false);
  const { data, error, isFetching, refetch } = useRead(
    ['rewind', sessionId, entryId, paths, force],
    (signal) => handleOf(sessionId).tree.rewind({ entryId, paths, force }, signal),
    { enabled, gcTime: 0, placeholderData: (earlier) => earlier },
  );
  const preview = enabled && !error ? data : undefined;
  return { preview, error, isFetching, force, setForce, refresh: () => void refetch() };
}

export function RewindPreview({ state }: { state: RewindPreviewState }): ReactNode {
  if (!state.preview) return <Problem error={state.error} />;
  const { files, directories, laterCommits } = state.preview;
  return (
    <>
      <div className="rewind">
        {files.length === 0 && <p>No file would change.</p>}
        {directories.length > 0 && <p className="hint">In {showControls(directories.join(' and '))}:</p>}
        {files.map((file) => (
          <RewoundFileView key={file.path} file={file} startsOpen={files.length <= MAX_UNFOLDED_FILES} />
        ))}
        {laterCommits > 0 && <p className="warning">{laterCommitsText(laterCommits)}</p>}
        <p className="hint">Ignored files aren't covered.</p>
      </div>
      {files.some(({ conflict }) => conflict) && (
        <Check checked={state.force} onChange={state.setForce}>
          Replace the conflicts as well. What they hold now is kept, so this can be undone
        </Check>
      )}
    </>
  );
}

function RewoundFileView({ file, startsOpen }: { file: RewoundFile; startsOpen: boolean }): ReactNode {
  const { path, action, diff, conflict, leftAlone } = file;
  return (
    <Fold
      className="tool"
      startsOpen={startsOpen}
      summary={
        <>
          <b>{leftAlone ? 'leave' : enumName(RewindAction, action)}</b> <code>{showControls(path)}</code>{' '}
          {conflict && <span className="trouble">conflict</span>}
        </>
      }
    >
      {leftAlone && <p className="hint">Left alone: {showControls(leftAlone)}</p>}
      {diff ? <Diff diff={diff} /> : <p className="hint">There is no diff to show.</p>}
    </Fold>
  );
}
