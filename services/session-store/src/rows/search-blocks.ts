// The index of a long backlog. Migration 011 has its layout, and the queries that read it.
import { required } from '@coppice/protocol';
import type { Sql, Statement } from '../database/sql';

/** The low bits of a term are its bucket, and those of a posting are its entry's place in the block. */
const LOW_BITS = 0xfff;
export const MAX_BLOCK_ENTRIES = LOW_BITS;
/** With repeats. They take 16 MB of memory while they are sorted. */
const MAX_BLOCK_TERMS = 2_000_000;
/** An embedded database has one connection, and a turn may be waiting for it. */
const POSTINGS_A_WRITE = 20_000;

/** The terms of consecutive entries, gathered in memory and then written in buckets. */
export class SearchBlock {
  readonly #entries: { place: number; terms: Int32Array }[] = [];
  readonly #ownerId: string;
  readonly #afterId: number;
  #termCount = 0;

  constructor(ownerId: string, afterId: number) {
    this.#ownerId = ownerId;
    this.#afterId = afterId;
  }

  get isFull(): boolean {
    return this.#termCount >= MAX_BLOCK_TERMS;
  }

  add(entryId: number, terms: readonly number[]): void {
    this.#entries.push({ place: entryId - this.#afterId, terms: new Int32Array(terms) });
    this.#termCount += terms.length;
  }

  /** In many short transactions, with a call of `between` after each. It is safe to repeat. */
  async write(sql: Sql, lastId: number, between: () => Promise<void>): Promise<void> {
    if (this.#entries.length === 0) return;
    const rows = await sql<{ id: number }[]>`
      insert into search_blocks (owner_id, after_id, last_id, entry_count)
      values (${this.#ownerId}, ${this.#afterId}, ${lastId}, ${this.#entries.length})
      on conflict (owner_id, after_id, last_id) do update set entry_count = search_blocks.entry_count
      returning id`;
    const { id } = required(rows[0], 'the block');
    for (const { buckets, postings } of this.#inWrites()) {
      // gc may have deleted some of the entries since they were read. By this count, it finds their terms next time.
      const restoreCount = sql`
        update search_blocks set entry_count = greatest(entry_count, ${this.#entries.length}) where id = ${id}`;
      await sql.batch([
        restoreCount,
        sql`
        insert into search_buckets (block_id, bucket, postings)
        select ${id}::bigint, bucket, postings::integer[]
        from unnest(${buckets}::integer[], string_to_array(${postings.join(' ')}, ' ')) as given (bucket, postings)
        on conflict (block_id, bucket) do update set postings = excluded.postings
        where search_buckets.postings <> excluded.postings`,
      ]);
      await between();
    }
  }

  *#inWrites(): Generator<{ buckets: number[]; postings: string[] }> {
    let next = { buckets: [] as number[], postings: [] as string[], count: 0 };
    for (const [bucket, gathered] of this.#inBuckets().entries()) {
      if (gathered.length === 0) continue;
      const postings: number[] = [];
      for (const posting of gathered.sort()) if (posting !== postings.at(-1)) postings.push(posting);
      next.buckets.push(bucket);
      // Unlike join, this makes no string for each number.
      next.postings.push(`{${JSON.stringify(postings).slice(1, -1)}}`);
      if ((next.count += postings.length) < POSTINGS_A_WRITE) continue;
      yield next;
      next = { buckets: [], postings: [], count: 0 };
    }
    if (next.count > 0) yield next;
  }

  /** Counts first, since thousands of growing arrays would keep the garbage collector busy. */
  #inBuckets(): Int32Array[] {
    const counts = new Int32Array(LOW_BITS + 1);
    for (const { terms } of this.#entries)
      for (const term of terms) counts[term & LOW_BITS] = (counts[term & LOW_BITS] ?? 0) + 1;
    const all = new Int32Array(this.#termCount);
    let end = 0;
    const starts = counts.map((count) => (end += count) - count);
    const ends = starts.slice();
    for (const { place, terms } of this.#entries) {
      for (const term of terms) {
        const at = ends[term & LOW_BITS] ?? 0;
        all[at] = (term & ~LOW_BITS) | place;
        ends[term & LOW_BITS] = at + 1;
      }
    }
    return Array.from(starts, (start, bucket) => all.subarray(start, ends[bucket]));
  }
}

/** Takes the terms of an owner's deleted entries out of its blocks, a transaction a block. */
export async function dropDeletedFromBlocks(
  sql: Sql,
  ownerId: string,
  write: (statements: Statement[]) => Promise<unknown>,
): Promise<void> {
  const blocks = await sql<{ id: number; count: number; places: string | null }[]>`
    select id, count, places::text from search_blocks as block, lateral (
      select count(*), range_agg(int8range(id - after_id, id - after_id, '[]')) as places
      from entries where owner_id = block.owner_id and id > after_id and id <= last_id
    ) as kept
    where owner_id = ${ownerId} and count < entry_count`;
  for (const { id, count, places } of blocks) {
    if (places === null) await write([sql`delete from search_blocks where id = ${id}`]);
    else
      await write([
        sql`update search_blocks set entry_count = ${count} where id = ${id}`,
        sql`
          update search_buckets set postings = array(
            select posting from unnest(postings) as posting
            where (posting & 4095)::bigint <@ (select ${places}::text::int8multirange)
          )
          where block_id = ${id}`,
      ]);
  }
}
