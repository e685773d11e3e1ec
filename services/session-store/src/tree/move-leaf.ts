import type { FileChange } from '@coppice/protocol';
import type { SessionChange } from '../change/session-change';
import { positionAt } from './position';

export async function moveLeaf(
  change: SessionChange,
  leafId: number,
  fileChanges: FileChange[] = [],
  fromId: number = change.session.leafId,
): Promise<void> {
  if (leafId === fromId && fileChanges.length === 0) return;
  const { place, selection } = await positionAt(change.sql, change.stored, leafId);
  change.appendAt(leafId, place, { $case: 'leafMove', leafMove: { fromId, fileChanges } });
  change.updateSession({ selection, branch: place.branch });
}
