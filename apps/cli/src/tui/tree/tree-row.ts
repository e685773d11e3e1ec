import type { TreeRow } from '@coppice/thread';
import { headOf } from '../../render/tree';
import { styled } from '../../screen/screen';
import type { Row } from '../picker/frame';

export const START = 'Start of the conversation';

export function treeRow({ node, gutter }: TreeRow, leafId: number, isLeftOut = false): Row {
  const preview = isLeftOut ? styled('dim', `(left out) ${node.preview}`) : node.preview;
  return { text: [styled('dim', gutter), ...headOf(node, leafId), preview] };
}

export function startRow(leafId: number): Row {
  return { text: [leafId === 0 ? '▶ ' : '• ', styled('dim', START)] };
}
