import { type Entry, EntryPlace, required } from '@coppice/protocol';
import { branchStateAfter, contextStartOf, countEntry } from '@coppice/thread';

export interface PlacedEntry extends Entry {
  readonly place: EntryPlace;
}

/** The place of the id 0, which roots have as their parent. */
export const START: EntryPlace = EntryPlace.create({ counts: {} });

/** Where a new entry stands, from where its parent does. */
export function placeOf(entry: Entry, parent: EntryPlace, firstOwnEntryId: number): EntryPlace {
  const { id, parentId } = entry;
  const body = required(entry.body, "the entry's body");
  const continuesSegment = parentId === id - 1 && parentId >= firstOwnEntryId;
  return {
    segmentId: continuesSegment ? parent.segmentId : id,
    counts: countEntry(parent.counts, body),
    selectionId: body.kind?.$case === 'selection' ? id : parent.selectionId,
    branch: branchStateAfter(parent.branch, entry),
    // What has left the context never comes back on that path, so a runner may forget it.
    contextStartId: Math.max(parent.contextStartId, contextStartOf([entry])),
  };
}
