import type { TreeNode } from '@coppice/protocol';
import { oneLine, type TreeRow } from '@coppice/thread';
import { type Line, type Span, type Style, styled } from '../screen/screen';

const SHORTEST_PREVIEW = 20;
const SPEAKERS: Readonly<Record<string, readonly [string, Style]>> = {
  'user-message': ['you', 'cyan'],
  'assistant-message': ['model', 'green'],
  'tool-result': ['tool', 'dim'],
};

/** `•` marks the active path, and `▶` the leaf. */
export function treeLines(rows: readonly TreeRow[], leafId: number, columns = Infinity): Line[] {
  const idWidth = String(rows.reduce((highest, { node }) => Math.max(highest, node.id), 0)).length;
  return rows.map(({ node, gutter }) => {
    const head = [styled('dim', `${String(node.id).padStart(idWidth)} ${gutter}`), ...headOf(node, leafId)];
    const used = head.reduce(
      (width, span) => width + (typeof span === 'string' ? span : span.text).length,
      0,
    );
    return [...head, oneLine(node.preview, Math.max(columns - used, SHORTEST_PREVIEW))];
  });
}

export function headOf({ id, kind, label, onActivePath }: TreeNode, leafId: number): Span[] {
  const [speaker, style] = SPEAKERS[kind] ?? [kind.replaceAll('-', ' '), 'yellow'];
  return [
    id === leafId ? '▶ ' : onActivePath ? '• ' : '  ',
    ...(label ? [styled('bold', `[${oneLine(label, 40)}] `)] : []),
    styled(style, `${speaker}: `),
  ];
}
