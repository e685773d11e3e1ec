import { showControls } from '@coppice/markup';
import { type FileDiff, hasProblem, ProblemCode, required } from '@coppice/protocol';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import { handleOf } from '../gateway/link';
import { type Cell, useCell } from '../state/cell';
import { unsent } from '../state/stored';
import { RewindPreview, useRewindPreview } from '../tree/rewind-preview';
import { IconButton } from '../ui/buttons';
import { Dialog, openDialog } from '../ui/dialog';
import { notify } from '../ui/notice';
import type { ChangeScope } from './use-changes';

/** A rewind of some files, which leaves the conversation where it is. */
interface FileRewind {
  readonly entryId: number;
  readonly paths: string[];
}

/** What would undo the latest. */
function undoOf(sessionId: string): Cell<FileRewind | null> {
  return unsent<FileRewind | null>('put-back', sessionId, null);
}

export function openPutBack({ sessionId, turnEntryId }: ChangeScope, entryId: number, file: FileDiff): void {
  const paths = [file.path, file.oldPath].filter(Boolean);
  openDialog(
    <FileRewindDialog sessionId={sessionId} rewind={{ entryId, paths }} isUndo={false}>
      {turnEntryId
        ? 'It becomes what it was before this turn, so the changes of later turns go too.'
        : 'It becomes what it was before the session changed it.'}{' '}
      The conversation stays where it is, and the agent is told.
    </FileRewindDialog>,
  );
}

export function PutBackBar({ sessionId }: { sessionId: string }): ReactNode {
  const undo = useCell(undoOf(sessionId));
  if (!undo) return null;
  const dialog = (
    <FileRewindDialog sessionId={sessionId} rewind={undo} isUndo>
      The file becomes what it was just before you put it back.
    </FileRewindDialog>
  );
  return (
    <div className="choices" role="status">
      <span className="clipped">
        Put back <code>{showControls(undo.paths.join(' and '))}</code>.
      </span>
      <button onClick={() => openDialog(dialog)}>Undo…</button>
      <IconButton label="Dismiss" icon={X} onClick={() => undoOf(sessionId).set(null)} />
    </div>
  );
}

interface FileRewindProps {
  readonly sessionId: string;
  readonly rewind: FileRewind;
  readonly isUndo: boolean;
  readonly children: ReactNode;
}

function FileRewindDialog({ sessionId, rewind, isUndo, children }: FileRewindProps): ReactNode {
  const { entryId, paths } = rewind;
  const state = useRewindPreview(sessionId, rewind);
  const { preview, force } = state;
  const changesFiles = preview?.files.some(({ leftAlone }) => !leftAlone);

  async function submit(): Promise<void> {
    const { tree } = handleOf(sessionId);
    try {
      const files = { force, paths, preview: required(preview, 'the preview') };
      const { run } = await tree.waitForNavigation(await tree.navigate({ entryId, files }));
      const done = required(run?.rewind, "the run's rewind");
      const leftAlone = done.files.filter((file) => file.leftAlone);
      if (leftAlone.length > 0)
        notify(leftAlone.map((file) => `${file.path} was left alone: ${file.leftAlone}`).join('\n'));
      if (leftAlone.length < done.files.length)
        undoOf(sessionId).set(isUndo ? null : { entryId: done.undoEntryId, paths });
    } catch (error) {
      if (hasProblem(error, ProblemCode.CONFLICT)) state.refresh();
      throw error;
    }
  }

  return (
    <Dialog
      title={isUndo ? 'Undo putting the file back' : 'Put the file back'}
      verb={isUndo ? 'Undo' : 'Put back'}
      disabled={!changesFiles || state.isFetching}
      onSubmit={submit}
    >
      <p>{children}</p>
      <RewindPreview state={state} />
    </Dialog>
  );
}
