import { EntryPlace } from '@coppice/protocol';
import { ENTRY_ROLES, type EntryKind } from '@coppice/thread';
import type { Sql, Statement } from '../../database/sql';
import { type EntryRow, type PlacedEntry, START, toEntry } from '../../rows/entries';
import { overtakenError } from './staging';

/** Where children attach: an entry or, for an aside, its parent. */
export interface Anchor {
  readonly id: number;
  readonly place: EntryPlace;
}

export const ROOT: Anchor = { id: 0, place: START };

/** What a transcript's id stands for. */
export interface Aliased {
  readonly entryId: number;
  readonly anchor: Anchor;
  readonly recordCount: number;
}

/** The tree as an import sees it: the entries that its session already has, and after those the staged ones. */
export class DraftTree {
  constructor(
    readonly sql: Sql,
    readonly sessionId: string,
    readonly stagingId: string,
    readonly firstStagedId: number,
    /** The transcript is the session's own, so it calls the published entries by their ids. */
    readonly isOwn: boolean,
  ) {}

  /** Aliases live in the database, so that an import's memory doesn't grow with its transcript. */
  async findAliases(aliases: Iterable<string>): Promise<Map<string, Aliased>> {
    const names = [...new Set(aliases)];
    return new Map([...(await this.#findSaved(names)), ...(this.isOwn ? await this.#findByIds(names) : [])]);
  }

  async #findByIds(names: readonly string[]): Promise<Map<string, Aliased>> {
    const { sql } = this;
    const ids = names
      .filter((name) => /^[1-9]\d*$/.test(name) && Number(name) < this.firstStagedId)
      .map(Number);
    const rows = await sql<{ id: number; parent_id: number; kind: EntryKind; place: Uint8Array }[]>`
      select entry.* from unnest(${ids}::bigint[]) as wanted (id), lateral (
        select id, parent_id, kind, place from entries
        where owner_id = entry_owner(${this.sessionId}, wanted.id) and id = wanted.id limit 1
      ) as entry`;
    const found = new Map<string, Aliased>();
    for (const { id, parent_id: parentId, kind, place } of rows) {
      const anchor =
        ENTRY_ROLES[kind] === 'aside'
          ? await this.readAnchor(parentId)
          : { id, place: EntryPlace.decode(place) };
      // No line of the file is a later version of it.
      found.set(String(id), { entryId: id, anchor, recordCount: Number.MAX_SAFE_INTEGER });
    }
    return found;
  }

  async #findSaved(names: readonly string[]): Promise<Map<string, Aliased>> {
    const { sql } = this;
    const wanted = names.map((alias) => Buffer.from(alias));
    const rows = await sql<
      { alias: Buffer; entry_id: number; anchor_id: number; record_count: number; place: Uint8Array | null }[]
    >`
      select alias, entry_id, anchor_id, record_count,
        (select place from entries where owner_id = ${this.#ownerOf(sql`anchor_id`)} and id = anchor_id)
      from unnest(${wanted}::bytea[]) as wanted (name),
        unnest(${[...new Set([this.sessionId, this.stagingId])]}::uuid[]) with ordinality as owners (id, rank),
        lateral (select * from entry_aliases where session_id = owners.id and alias = name limit 1) as found
      order by rank`;
    return new Map(
      rows.map((row) => {
        const anchor = row.place ? { id: row.anchor_id, place: EntryPlace.decode(row.place) } : ROOT;
        return [row.alias.toString(), { entryId: row.entry_id, anchor, recordCount: row.record_count }];
      }),
    );
  }

  saveAliases(aliases: ReadonlyMap<string, Aliased>): Statement {
    const values = [...aliases.values()];
    return this.sql`
      insert into entry_aliases (session_id, alias, entry_id, anchor_id, record_count)
      select ${this.stagingId}::uuid, * from unnest(
        ${[...aliases.keys()].map((alias) => Buffer.from(alias))}::bytea[],
        ${values.map(({ entryId }) => entryId)}::bigint[],
        ${values.map(({ anchor }) => anchor.id)}::bigint[],
        ${values.map(({ recordCount }) => recordCount)}::bigint[]
      )
      on conflict (session_id, alias) do update
      set entry_id = excluded.entry_id, anchor_id = excluded.anchor_id, record_count = excluded.record_count`;
  }

  async readEntry(id: number): Promise<PlacedEntry> {
    const { sql } = this;
    const [row] = await sql<(EntryRow & { place: Uint8Array })[]>`
      select id, parent_id, created_at, run_id, body, place from entries
      where owner_id = ${this.#ownerOf(sql`${id}::bigint`)} and id = ${id}`;
    if (!row) throw overtakenError();
    return { ...toEntry(row), place: EntryPlace.decode(row.place) };
  }

  async readAnchor(id: number): Promise<Anchor> {
    return id === 0 ? ROOT : this.readEntry(id);
  }

  #ownerOf(id: Statement): Statement {
    return this.sql`case when ${id} < ${this.firstStagedId} then entry_owner(${this.sessionId}, ${id}) else ${this.stagingId}::uuid end`;
  }
}
