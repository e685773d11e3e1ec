import type { TreeNode } from '@coppice/protocol';
import { type ReactNode, useState } from 'react';
import { v4 as uuid } from 'uuid';
import { navigate } from 'wouter/use-browser-location';
import { addToDraft } from '../composer/draft';
import { link } from '../gateway/link';
import { Dialog } from '../ui/dialog';

export function JumpDialog({ sessionId, node }: { sessionId: string; node: TreeNode }): ReactNode {
  const [summarize, setSummarize] = useState(false);

  async function jump(): Promise<void> {
    const request = { sessionId, entryId: node.id, summarize, runId: uuid() };
    const { message } = await link.call(({ tree }) => tree.navigate(request));
    if (message) addToDraft(sessionId, message);
    navigate(`/sessions/${sessionId}`);
  }

  return (
    <Dialog title="Jump to this entry" verb="Jump" onSubmit={jump}>
      <p>
        {node.kind === 'user-message'
          ? 'The conversation goes on from just before this message, which comes back to the composer.'
          : 'The conversation goes on from this entry.'}{' '}
        The branch that you leave stays in the tree.
      </p>
      <label className="check">
        <input type="checkbox" checked={summarize} onChange={({ target }) => setSummarize(target.checked)} />
        Take along a summary of that branch
      </label>
    </Dialog>
  );
}
