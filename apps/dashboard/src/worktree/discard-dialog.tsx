import { showControls } from '@coppice/markup';
import { hasProblem, ProblemCode, type Session, type Worktree } from '@coppice/protocol';
import { discardedText, noWorktreeError } from '@coppice/thread';
import { plural } from '@coppice/thread/words';
import { type ReactNode, useState } from 'react';
import { handleOf } from '../gateway/link';
import { Check, Dialog, openDialog } from '../ui/dialog';
import { notify } from '../ui/notice';
import { PathList } from '../ui/path-list';
import { useLandingPreview } from './land-dialog';

/** The dialog has a check box in place of the flag. */
const FORCE_ADVICE = /,? and discard it with --force\.$/;

export function openDiscard({ id, worktree }: Session): void {
  if (worktree) openDialog(<DiscardDialog sessionId={id} worktree={worktree} />);
  else notify(noWorktreeError());
}

function DiscardDialog({ sessionId, worktree }: { sessionId: string; worktree: Worktree }): ReactNode {
  const preview = useLandingPreview(sessionId).data;
  const unlanded = preview ? preview.files.length + preview.conflicts.length : 0;
  // A preview doesn't name ignored files of secrets, so force is offered only beside the refusal's whole list.
  const [refusal, setRefusal] = useState<string>();
  const [force, setForce] = useState(false);

  async function submit(): Promise<void> {
    try {
      await handleOf(sessionId).worktree.discard({ force });
      notify(discardedText(worktree));
    } catch (error) {
      if (!hasProblem(error, ProblemCode.FILES_UNSAVED)) throw error;
      setRefusal(error.message.replace(FORCE_ADVICE, '.'));
      throw new Error('Nothing was removed.', { cause: error });
    }
  }

  return (
    <Dialog
      title="Discard the worktree"
      verb="Discard"
      isDestructive
      disabled={refusal !== undefined && !force}
      onSubmit={submit}
    >
      <p>
        Its folder is removed, with any ignored files. The work stays on{' '}
        <code>{showControls(worktree.branch)}</code>, and the folder comes back if the session goes on.
      </p>
      {unlanded > 0 && <p className="hint">Not landed yet: {plural(unlanded, 'file')}.</p>}
      {refusal ? (
        <>
          <p className="warning">{showControls(refusal)}</p>
          <Check checked={force} onChange={setForce}>
            Discard it anyway, and lose those files for good
          </Check>
        </>
      ) : (
        <PathList
          tone="warning"
          heading="The branch can't hold these files:"
          items={preview?.leftOut ?? []}
        />
      )}
    </Dialog>
  );
}
