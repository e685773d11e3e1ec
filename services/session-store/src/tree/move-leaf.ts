import type { SessionChange } from '../change/session-change';
import { positionAt } from './position';

export async function moveLeaf(change: SessionChange, leafId: number): Promise<void> {
  const fromId = change.session.leafId;
  if (leafId === fromId) return;
  const { place, selection } = await positionAt(change.sql, change.stored, leafId);
  change.appendAt(leafId, place, { $case: 'leafMove', leafMove: { fromId } });
  change.updateSession({ selection, branch: place.branch });
}
