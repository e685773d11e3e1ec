import { EntryCounts, EntryPlace, required } from '@coppice/protocol';
import { countEntry } from '@coppice/thread';
import { readSpans } from '../entries/path';
import { placeOf } from '../entries/place';
import { toEntry } from '../entries/read';
import type { DraftTree } from './draft-tree';
import type { Staging } from './staging';

const PAGE_ENTRIES = 1000;

/** A replaced entry may count differently, and so move all below it. Returns the staged entries' counts. */
export async function placeAgain(tree: DraftTree, staging: Staging, lastId: number): Promise<EntryCounts> {
  const { sql } = tree;
  let counts = EntryCounts.create();
  for (let firstId = tree.firstStagedId; firstId <= lastId;) {
    const span = sql`select ${staging.id}::uuid as owner_id, ${firstId}::bigint as first_id, ${lastId}::bigint as last_id`;
    const rows = await readSpans(sql, span, { limit: PAGE_ENTRIES, newestFirst: false });
    const places = new Map<number, EntryPlace>();
    for (const entry of rows.map(toEntry)) {
      const parent = places.get(entry.parentId) ?? (await tree.readAnchor(entry.parentId)).place;
      places.set(entry.id, placeOf(entry, parent, 1));
      counts = countEntry(counts, required(entry.body, "the entry's body"));
    }
    await staging.write([
      sql`
        update entries set segment_id = placed.segment_id, place = placed.place
        from unnest(
          ${[...places.keys()]}::bigint[],
          ${[...places.values()].map(({ segmentId }) => segmentId)}::bigint[],
          ${[...places.values()].map((place) => EntryPlace.encode(place).finish())}::bytea[]
        ) as placed (id, segment_id, place)
        where owner_id = ${staging.id} and entries.id = placed.id and entries.place <> placed.place`,
    ]);
    firstId = required(rows.at(-1), 'a staged entry').id + 1;
  }
  return counts;
}
