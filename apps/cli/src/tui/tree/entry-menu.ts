import { type ForkScope, forkScopeAt, SessionHandle } from '@coppice/client';
import type { TreeNode } from '@coppice/protocol';
import { excludedIds, namesMessage } from '@coppice/thread';
import type { TuiContext } from '../context';
import { type Choice, choose } from '../picker/choose';
import { ask } from '../picker/dialogs';
import { previewRewind, type Rewind, summaryHint, type SummaryToggle } from './navigate';

export const START = 'Start of the conversation';

export type TreeChoice =
  | { readonly kind: 'jump'; readonly entryId: number; readonly summarize: boolean }
  | { readonly kind: 'rewind'; readonly rewind: Rewind }
  | { readonly kind: 'fork'; readonly scope: ForkScope };

type EntryAction = 'jump' | 'rewind' | 'label' | 'clearLabel' | 'leaveOut' | 'takeBack' | 'fork';

const REWIND: Choice<EntryAction> = { value: 'rewind', name: 'Rewind here…', aside: 'with the files' };

/** With no node, it is the menu of the start. Undefined if the user stays in the tree. */
export async function openEntryMenu(
  tui: TuiContext,
  sessionId: string,
  node: TreeNode | undefined,
  summary: SummaryToggle,
): Promise<TreeChoice | undefined> {
  const { tree } = new SessionHandle(tui.link, sessionId);
  const entryId = node?.id ?? 0;
  const action = await choose(tui, node ? node.preview : START, actionsFor(tui, node), {
    isMenu: true,
    actions: [
      {
        key: 'app.tree.menuSummary',
        hint: () => summaryHint(summary),
        run: () => void (summary.isOn = !summary.isOn),
      },
    ],
  });
  switch (action) {
    case 'jump':
      return { kind: 'jump', entryId, summarize: summary.isOn };
    case 'rewind': {
      const rewind = await previewRewind(tui, sessionId, entryId, summary);
      return rewind && { kind: 'rewind', rewind };
    }
    case 'fork':
      return node && { kind: 'fork', scope: forkScopeAt(node) };
    case 'label':
    case 'clearLabel': {
      const text =
        action === 'label'
          ? await ask(tui, 'Label', { initial: node?.label, note: 'No text clears it.' })
          : '';
      if (text !== undefined) await tree.label(entryId, text);
      return undefined;
    }
    case 'leaveOut':
    case 'takeBack':
      await tree.setExcluded(entryId, action === 'leaveOut');
      return undefined;
    case undefined:
      return undefined;
  }
}

function actionsFor({ current }: TuiContext, node: TreeNode | undefined): Choice<EntryAction>[] {
  if (!node) return [{ value: 'jump', name: 'Jump here', aside: 'edit the first prompt' }, REWIND];
  const thread = current.view?.thread ?? [];
  const isPrompt = node.kind === 'user-message';
  const mayLeaveOut = node.onActivePath && namesMessage(node.kind);
  const isLeftOut = excludedIds(thread).has(node.id);
  // What became of an entry before the loaded part of the thread isn't known here.
  const isUnknown = !thread.some(({ id }) => id === node.id);
  const actions: (Choice<EntryAction> | false)[] = [
    { value: 'jump', name: 'Jump here', aside: isPrompt ? 'edit this message' : 'go on from here' },
    { value: 'label', name: 'Label…' },
    node.label !== '' && { value: 'clearLabel', name: 'Clear label' },
    REWIND,
    mayLeaveOut && !isLeftOut && { value: 'leaveOut', name: 'Leave out of the context' },
    mayLeaveOut && (isLeftOut || isUnknown) && { value: 'takeBack', name: 'Take back into the context' },
    { value: 'fork', name: 'Fork here', aside: 'in a new session' },
  ];
  return actions.filter((action) => action !== false);
}
