import type { TreeNode } from '@coppice/protocol';
import { oneLine, type TreeRow } from '@coppice/thread';
import { type Line, type Span, type Style, styled } from '../screen/screen';

const SHORTEST_PREVIEW = 20;
const SPEAKERS: Readonly<Record<string, readonly [string, Style]>> = {
  'user-message': ['you', 'cyan'],
  'assistant-message': ['model', 'green'],
  'tool-result': ['tool', 'dim'],
};

export interface TreeView {
  readonly leafId: number;
  /** The person who reads it, and is called "you". */
  readonly viewer: string;
}

/** `•` marks the active path, and `▶` the leaf. */
export function treeLines(rows: readonly TreeRow[], view: TreeView, columns = Infinity): Line[] {
  const idWidth = String(rows.reduce((highest, { node }) => Math.max(highest, node.id), 0)).length;
  return rows.map(({ node, gutter }) => {
    const head = [styled('dim', `${String(node.id).padStart(idWidth)} ${gutter}`), ...headOf(node, view)];
    const used = head.reduce(
      (width, span) => width + (typeof span === 'string' ? span : span.text).length,
      0,
    );
    return [...head, oneLine(node.preview, Math.max(columns - used, SHORTEST_PREVIEW))];
  });
}

export function headOf(
  { id, kind, label, author, waking, onActivePath }: TreeNode,
  { leafId, viewer }: TreeView,
): Span[] {
  const shownKind = waking ? 'waking' : kind;
  const [speaker, style] = SPEAKERS[shownKind] ?? [shownKind.replaceAll('-', ' '), 'yellow'];
  const isOthers = kind === 'user-message' && author !== '' && author !== viewer;
  return [
    id === leafId ? '▶ ' : onActivePath ? '• ' : '  ',
    ...(label ? [styled('bold', `[${oneLine(label, 40)}] `)] : []),
    styled(style, `${isOthers ? oneLine(author, 64) : speaker}: `),
  ];
}
