import {
  type Entry,
  type HiddenRun,
  type ReadThreadRequest,
  type ReadThreadResponse,
  type ReadTreeRequest,
  type ReadTreeResponse,
  required,
  type ThreadRewind,
  TreeFilter,
  type TreeNode,
} from '@coppice/protocol';
import {
  isWaking,
  kindName,
  kindsShownBy,
  onlyCallsTools,
  previewOf,
  textMatcher,
  threadRewindOf,
} from '@coppice/thread';
import type { Store } from '../../change/store';
import { decodeCursor, encodeCursor, pageLimit } from '../../database/paging';
import type { Sql, Statement } from '../../database/sql';
import { checkVisible, type EntryRow, toEntry } from '../../rows/entries';
import { readPath, readPathEnd, readSpans } from '../../rows/paths';
import { readSession } from '../../rows/sessions';
import { readLabels } from './edit';

/** How many entries a page looks at for each node that it may return. */
const ENTRIES_A_NODE = 4;
/** Only asides come between a rewind and the entry that follows it, so a branch that was left needn't be read. */
const MAX_IDS_AFTER_REWIND = 100;

export async function readTree(store: Store, request: ReadTreeRequest): Promise<ReadTreeResponse> {
  const { sql } = store;
  const { sessionId, filter } = request;
  const { stored } = await readSession(store, sessionId);
  const { leafId } = required(stored.session, 'the session');
  const limit = pageLimit(request.limit, 200);
  const page: ReadTreeResponse = { nodes: [], hidden: [], nextCursor: '', leafId, filter };

  const unread = unreadIds(request, stored.lastEntryId);
  const entries = await readEntries(sql, request, unread, limit * ENTRIES_A_NODE);
  if (entries.length === 0) return page;
  const ids = entries.map(({ id }) => id);
  const [firstId, lastId] = [Math.min(...ids), Math.max(...ids)];
  const [labels, activeIds] = await Promise.all([
    readLabels(sql, sessionId, firstId, lastId),
    readActiveIds(sql, sessionId, leafId, ids),
  ]);

  const matches = textMatcher(request.text);
  let reachedId = 0;
  for (const entry of entries) {
    const node = nodeOf(entry, labels.get(entry.id) ?? '', activeIds.has(entry.id));
    if (isShown(entry, node, page) && matches(`${node.label} ${node.preview}`)) page.nodes.push(node);
    else hide(page.hidden, entry);
    reachedId = entry.id;
    if (page.nodes.length === limit) break;
  }

  const rest = request.newestFirst ? { ...unread, lastId: reachedId - 1 } : { ...unread, afterId: reachedId };
  const hasMore = (await sql`select from (${spansOf(sql, sessionId, rest)}) as rest limit 1`).length > 0;
  return { ...page, nextCursor: hasMore ? encodeCursor(rest.afterId, rest.lastId) : '' };
}

interface IdRange {
  readonly afterId: number;
  readonly lastId: number;
}

/** The cursor holds the last id too, so that paging ends however fast the session grows. */
function unreadIds({ cursor }: ReadTreeRequest, lastEntryId: number): IdRange {
  const [afterId = 0, lastId = lastEntryId] = cursor
    ? decodeCursor(cursor, /^\d{1,15} \d{1,15}$/).map(Number)
    : [];
  return { afterId, lastId };
}

function spansOf(sql: Sql, sessionId: string, { afterId, lastId }: IdRange): Statement {
  return sql`
    select owner_id, first_id, least(last_id, ${lastId}) as last_id
    from visible_spans(${sessionId}, ${afterId}) where first_id <= ${lastId}`;
}

/** Those that the filter is sure to hide come without their bodies. */
async function readEntries(
  sql: Sql,
  request: ReadTreeRequest,
  range: IdRange,
  limit: number,
): Promise<Entry[]> {
  const { sessionId, filter, newestFirst } = request;
  const needsBody =
    filter === TreeFilter.LABELED_ONLY
      ? sql`id in (
          select labelled_id from held_spans(${sessionId}) as held join entries using (owner_id)
          where labelled_id is not null
        )`
      : sql`kind = any(${kindsShownBy(filter)}::text[])`;
  return (await readSpans(sql, spansOf(sql, sessionId, range), { limit, newestFirst, needsBody })).map(
    toEntry,
  );
}

async function readActiveIds(
  sql: Sql,
  sessionId: string,
  leafId: number,
  ids: number[],
): Promise<Set<number>> {
  const rows = await sql<{ id: number }[]>`
    select id from path_spans(${sessionId}, ${leafId}, ${Math.min(...ids) - 1}),
      generate_series(first_id, least(last_id, ${Math.max(...ids)})) as id`;
  return new Set(rows.map(({ id }) => id));
}

function nodeOf({ id, parentId, createdAt, body }: Entry, label: string, onActivePath: boolean): TreeNode {
  return {
    id,
    parentId,
    createdAt,
    label,
    onActivePath,
    kind: kindName(body),
    preview: previewOf(body),
    waking: isWaking(body),
    author: body?.author ?? '',
  };
}

function isShown({ id, body }: Entry, { label }: TreeNode, { filter, leafId }: ReadTreeResponse): boolean {
  if (!body?.kind) return false;
  if (label !== '') return true;
  return filter !== TreeFilter.LABELED_ONLY && (id === leafId || !onlyCallsTools(body));
}

/** Joins the entry to the last run if it lengthens that, at either end. */
function hide(runs: HiddenRun[], { id, parentId }: Entry): void {
  const run = runs.at(-1);
  if (run?.lastId === parentId && parentId === id - 1) run.lastId = id;
  else if (run?.parentId === id && run.firstId === id + 1) Object.assign(run, { firstId: id, parentId });
  else runs.push({ firstId: id, lastId: id, parentId });
}

export async function readThread(store: Store, request: ReadThreadRequest): Promise<ReadThreadResponse> {
  const { sessionId, entryId, afterId } = request;
  const { stored } = await readSession(store, sessionId);
  const session = required(stored.session, 'the session');
  if (entryId !== 0) await checkVisible(store.sql, sessionId, entryId);
  const page = { sessionId, leafId: entryId || session.leafId, limit: pageLimit(request.limit, 100) };
  const entries = await (afterId === undefined
    ? readPathEnd(store.sql, page)
    : readPath(store.sql, { ...page, afterId }));
  const endsAtLeaf = (entries.at(-1)?.id ?? 0) === session.leafId;
  const next = endsAtLeaf ? [{ id: stored.lastEntryId + 1, parentId: session.leafId }] : [];
  const rewinds = await readRewindsBefore(store.sql, sessionId, [...entries, ...next]);
  return { entries, earlierId: entries[0]?.parentId ?? 0, session, rewinds };
}

/** The rewinds that came to each entry's parent shortly before that entry was made. */
async function readRewindsBefore(
  sql: Sql,
  sessionId: string,
  entries: readonly Pick<Entry, 'id' | 'parentId'>[],
): Promise<ThreadRewind[]> {
  const gaps = entries.filter(({ id, parentId }) => id > parentId + 1);
  if (gaps.length === 0) return [];
  const rows = await sql<EntryRow[]>`
    select entry.*
    from unnest(${gaps.map(({ parentId }) => parentId)}::bigint[], ${gaps.map(({ id }) => id)}::bigint[])
        as gap (previous_id, next_id),
      visible_spans(${sessionId}, greatest(previous_id, next_id - ${MAX_IDS_AFTER_REWIND}::bigint)) as spans,
      lateral (
        select id, parent_id, created_at, run_id, body from entries
        where owner_id = spans.owner_id and id between first_id and least(last_id, next_id - 1)
          and kind = 'leafMove' and parent_id = previous_id
        order by id limit ${MAX_IDS_AFTER_REWIND}
      ) as entry
    order by id`;
  return rows.flatMap((row) => threadRewindOf(toEntry(row)) ?? []);
}
