import { hasProblem, ProblemCode, type TreeNode } from '@coppice/protocol';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { Check, Dialog } from '../ui/dialog';
import { jump } from './jump';
import { RewindPreview, useRewindPreview } from './rewind-preview';

export function JumpDialog({ sessionId, node }: { sessionId: string; node: TreeNode }): ReactNode {
  const [summarize, setSummarize] = useState(false);
  const [withFiles, setWithFiles] = useState(false);
  return (
    <GoBackDialog
      title="Jump to this entry"
      verb="Jump"
      sessionId={sessionId}
      entryId={node.id}
      summarize={summarize}
      withFiles={withFiles}
    >
      <p>
        {node.kind === 'user-message'
          ? 'The conversation goes on from just before this message, which comes back to the composer.'
          : 'The conversation goes on from this entry.'}{' '}
        The branch that you leave stays in the tree.
      </p>
      <Check checked={summarize} onChange={setSummarize}>
        Take along a summary of that branch
      </Check>
      <Check checked={withFiles} onChange={setWithFiles}>
        Put the files back too
      </Check>
    </GoBackDialog>
  );
}

/** `entryId` is the rewind's own. */
export function UndoDialog(target: { sessionId: string; entryId: number }): ReactNode {
  return (
    <GoBackDialog title="Undo this rewind" verb="Undo the rewind" {...target} summarize={false} withFiles>
      <p>
        The conversation and the files become what they were just before the rewind. Work that was done since
        is taken back too, and stays in the tree.
      </p>
    </GoBackDialog>
  );
}

interface GoBackProps {
  readonly title: string;
  readonly verb: string;
  readonly sessionId: string;
  readonly entryId: number;
  readonly summarize: boolean;
  readonly withFiles: boolean;
  readonly children: ReactNode;
}

function GoBackDialog({
  title,
  verb,
  sessionId,
  entryId,
  summarize,
  withFiles,
  children,
}: GoBackProps): ReactNode {
  const state = useRewindPreview(sessionId, { entryId }, withFiles);
  const { preview, force } = state;
  const underWay = useRef<AbortController>(undefined);
  // However the dialog is closed, that cancels.
  useEffect(() => () => underWay.current?.abort(), []);

  async function submit(): Promise<void> {
    const { signal } = (underWay.current = new AbortController());
    try {
      await jump(sessionId, { entryId, summarize, files: preview && { force, preview } }, signal);
    } catch (error) {
      if (preview && hasProblem(error, ProblemCode.CONFLICT)) state.refresh();
      throw error;
    } finally {
      underWay.current = undefined;
    }
    if (!signal.aborted) navigate(`/sessions/${sessionId}`);
  }

  return (
    <Dialog
      title={title}
      verb={verb}
      disabled={withFiles && (!preview || state.isFetching)}
      onSubmit={submit}
    >
      {children}
      {withFiles && <RewindPreview state={state} />}
    </Dialog>
  );
}
