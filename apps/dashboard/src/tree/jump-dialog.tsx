import { finishRewind, statusOfRun, waitForOutcome } from '@coppice/client/browser';
import {
  type NavigateRequest,
  Outcome,
  required,
  type RewindRequest,
  type RewindResponse,
  type TreeNode,
  type UserMessage,
} from '@coppice/protocol';
import { REWIND_FOCUS } from '@coppice/thread';
import { plural } from '@coppice/thread/words';
import { type ReactNode, useState } from 'react';
import { v4 as uuid } from 'uuid';
import { navigate } from 'wouter/use-browser-location';
import { addToDraft } from '../composer/draft';
import { link } from '../gateway/link';
import { useRead } from '../gateway/reads';
import { Check, Dialog } from '../ui/dialog';
import { notify, Problem } from '../ui/notice';
import { RewindPreview } from './rewind-preview';

export function JumpDialog({ sessionId, node }: { sessionId: string; node: TreeNode }): ReactNode {
  const entryId = node.id;
  const [summarize, setSummarize] = useState(false);
  const [withFiles, setWithFiles] = useState(false);
  const [force, setForce] = useState(false);
  const preview = useRead(
    ['rewind', sessionId, entryId, force],
    ({ rewinds }) => rewinds.rewind({ sessionId, entryId, force }),
    { enabled: withFiles, gcTime: 0, placeholderData: (earlier) => earlier },
  );
  const files = withFiles ? preview.data?.files : undefined;

  async function move(): Promise<{ message: UserMessage | undefined }> {
    const request = { sessionId, entryId, summarize, runId: uuid() };
    if (!withFiles) return link.call(({ tree }) => tree.navigate(request));
    const keepSummary = summarize && (await summarizeForRewind(request));
    return rewind({ sessionId, entryId, force, keepSummary });
  }

  async function jump(): Promise<void> {
    const { message } = await move();
    if (message) addToDraft(sessionId, message);
    navigate(`/sessions/${sessionId}`);
  }

  return (
    <Dialog
      title="Jump to this entry"
      verb="Jump"
      disabled={withFiles && (!files || preview.isFetching)}
      onSubmit={jump}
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
      {withFiles && <Problem error={preview.error} />}
      {files && <RewindPreview files={files} />}
      {files?.some(({ conflict }) => conflict) && (
        <Check checked={force} onChange={setForce}>
          Replace the conflicts as well. What they hold now is kept, so this can be undone
        </Check>
      )}
    </Dialog>
  );
}

/** False if the branch has nothing to summarize. */
async function summarizeForRewind(request: Partial<NavigateRequest>): Promise<boolean> {
  const { run, session } = await link.call(({ tree }) =>
    tree.navigate({ ...request, focus: REWIND_FOCUS, forRewind: true }),
  );
  const ended = run && (await waitForOutcome(link, statusOfRun(run, required(session, 'the session'))));
  if (ended && ended.outcome !== Outcome.COMPLETED)
    throw new Error(
      `The summary wasn't written, so nothing has changed. ${ended.run?.problem?.message ?? ''}`,
    );
  return run !== undefined;
}

async function rewind(request: Omit<RewindRequest, 'apply'>): Promise<RewindResponse> {
  const done = await finishRewind(link, request, 'jump here again.');
  const leftAlone = done.files.filter((file) => file.leftAlone).length;
  const putBack = done.files.length - leftAlone;
  notify(
    `Put back ${plural(putBack, 'file')}${leftAlone > 0 ? `, and left ${leftAlone} alone` : ''}.`,
    putBack > 0
      ? () => rewind({ ...request, entryId: done.undoEntryId, force: false, keepSummary: false })
      : undefined,
  );
  return done;
}
