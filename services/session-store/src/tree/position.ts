import { type Entry, type EntryPlace, required, type Selection, type StoredSession } from '@coppice/protocol';
import { roleOf } from '@coppice/thread';
import type { Sql } from '../database/sql';
import { START } from '../entries/place';
import { readEntry } from '../entries/read';
import { readVisible } from '../entries/visible';

/** What a session is left with when its leaf is at an entry. */
export interface Position {
  readonly leafId: number;
  readonly place: EntryPlace;
  readonly selection: Selection;
}

/** An aside can't be the leaf, so its parent stands for it. */
export function leafFor({ id, parentId, body }: Entry): number {
  return roleOf(body) === 'aside' ? parentId : id;
}

export async function positionAt(sql: Sql, stored: StoredSession, leafId: number): Promise<Position> {
  const session = required(stored.session, 'the session');
  if (leafId === session.leafId) {
    const selection = required(session.selection, 'the selection');
    return { leafId, place: required(stored.leaf, "the leaf's place"), selection };
  }
  const place = leafId === 0 ? START : (await readVisible(sql, session.id, leafId)).place;
  const chosen = place.selectionId === 0 ? undefined : await readEntry(sql, session.id, place.selectionId);
  const kind = chosen?.body?.kind;
  const selection = kind?.$case === 'selection' ? kind.selection : required(stored.seed, 'the seed');
  return { leafId, place, selection };
}
