import type { Migration } from '../migrate';

// A block indexes up to 4,095 consecutive entries of one owner. The low 12 bits of a term are its bucket. A posting
// is the term with those bits replaced by the entry's place in the block, which is its id less after_id.
export const searchBlocks: Migration = {
  name: 'search-blocks',
  statements: `
    -- A backlog no longer goes through this index, so its pending list is always short.
    alter index search_pieces_by_term set (gin_pending_list_limit = 256);

    -- Blocks may overlap or be incomplete, as when a step is taken again on a session that has grown.
    create table search_blocks (
      id bigint generated always as identity primary key,
      owner_id uuid not null,
      after_id bigint not null,
      last_id bigint not null,
      entry_count integer not null, -- by which gc tells that some have been deleted
      unique (owner_id, after_id, last_id),
      constraint search_blocks_have_12_bit_places check (last_id - after_id between 1 and 4095)
    );

    create table search_buckets (
      block_id bigint not null references search_blocks on delete cascade,
      bucket integer not null,
      postings integer[] not null, -- ascending
      primary key (block_id, bucket)
    ) with (toast_tuple_target = 8160);
    -- Compressing them takes longer than all the rest of an insert.
    alter table search_buckets alter postings set storage external;

    -- A term's postings are next to each other, and width_bucket finds both ends by binary search.
    create function postings_of(block bigint, term integer) returns table (postings integer[])
    language sql stable as $$
      select postings[width_bucket(term & ~4095, postings) + 1 : width_bucket(term | 4095, postings)]
      from search_buckets where block_id = block and bucket = term & 4095 offset 0
    $$;

    -- A row if the block has each of the terms, though perhaps in different entries.
    create function block_with_terms(block bigint, wanted integer[]) returns table (id bigint)
    language sql stable as $$
      select block where not exists (
        select from unnest(wanted) as term
        where not exists (select from postings_of(block, term) where cardinality(postings) > 0 offset 0) offset 0
      )
    $$;

    create or replace function sessions_that_may_match(wanted integer[]) returns setof uuid
    language sql stable rows 20 set enable_seqscan = off set jit = off as $$
      select session_id
      from (
        select owner_id from (select owner_id from search_pieces where terms @> wanted offset 0) as hits
        union
        select owner_id from search_blocks as block where exists (select from block_with_terms(block.id, wanted))
      ) as owners,
        lateral (select session_id from entry_ranges where owner_id = owners.owner_id offset 0) as holders
      union
      select session_id from search_titles where terms @> wanted
    $$;

    -- As matching_entries, for what is in blocks. It reads them newest first, until the rest are too old to count.
    create function matching_in_blocks(viewer uuid, wanted integer[], before_id bigint, room integer, path_end bigint)
    returns setof search_match language plpgsql stable
    set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
    declare
      seen record;
      block record;
      newest bigint[];
    begin
      if not exists (
        select from entry_ranges as held
        where session_id = viewer and exists (select from search_blocks where owner_id = held.owner_id offset 0)
      ) then return; end if;

      for seen in
        select owner_id, range_agg(int8range(first_id, least(last_id + 1, before_id))) as ids
        from (
          select * from visible_spans(viewer, 0) where path_end = 0
          union all
          select * from path_spans(viewer, path_end, 0)
        ) as spans
        where first_id < before_id
        group by owner_id order by max(last_id) desc
      loop
        newest := '{}';
        for block in
          select id, after_id, last_id from search_blocks
          where owner_id = seen.owner_id and int8range(after_id, last_id, '(]') && seen.ids order by last_id desc
        loop
          exit when block.last_id <= newest[room];
          continue when not exists (select from block_with_terms(block.id, wanted));
          newest := array(
            select id from (
              select block.after_id + (posting & 4095) as id
              from unnest(wanted) as term, postings_of(block.id, term), unnest(postings) as posting
              group by 1 having count(*) = cardinality(wanted)
            ) as matching
            where id <@ seen.ids
            union select unnest(newest)
            order by 1 desc limit room
          );
        end loop;
        return query select id, seen.owner_id, id, 0 from unnest(newest) as id;
        room := room - cardinality(newest);
        exit when room = 0;
      end loop;
    end
    $$;
  `,
};
