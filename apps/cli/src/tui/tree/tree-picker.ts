import { type GatewayLink, readCaller, SessionHandle } from '@coppice/client';
import { enumName, type ReadTreeResponse, type Session, TreeFilter } from '@coppice/protocol';
import { excludedIds, layOutTree, textMatcher, type TreeRow } from '@coppice/thread';
import { headOf, type TreeView } from '../../render/tree';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import type { Row } from '../picker/frame';
import type { Listed } from '../picker/listing';
import { onEnter, pick } from '../picker/picker';
import { openEntryMenu, START, type TreeChoice } from './entry-menu';
import { summaryHint, type SummaryToggle } from './navigate';

type Item = TreeRow | 'start';

const FILTERS = [
  TreeFilter.DEFAULT,
  TreeFilter.NO_TOOLS,
  TreeFilter.USER_ONLY,
  TreeFilter.LABELED_ONLY,
  TreeFilter.ALL,
];

/** Labels and exclusions are made while it is open. It ends with where the user wants to go, if anywhere. */
export function browseTree(tui: TuiContext, session: Session): Promise<TreeChoice | undefined> {
  const { link, current } = tui;
  const summary: SummaryToggle = { isOn: false };
  const leafId = (): number => current.session?.leafId ?? 0;
  let filter: TreeFilter = TreeFilter.UNSPECIFIED;
  let viewer = '';

  return pick<Item, TreeChoice>(tui, {
    title: () => (filter === TreeFilter.UNSPECIFIED ? 'Tree' : `Tree · ${enumName(TreeFilter, filter)}`),
    async *read(text, signal) {
      viewer ||= (await readCaller(link)).person;
      for await (const { items, hasMore, filter: applied } of readTreeRows(
        link,
        { sessionId: session.id, filter, text },
        signal,
      )) {
        signal.throwIfAborted();
        filter = applied;
        // In a long session, typing "start" is quicker than scrolling up to it.
        const showsStart = text
          ? text.length > 2 && textMatcher(text)('start')
          : !hasMore && filter !== TreeFilter.LABELED_ONLY;
        yield { items: showsStart ? ['start', ...items] : items, hasMore };
      }
    },
    growsUpwards: true,
    keyOf: idOf,
    startIndex: (items, text) =>
      text || filter === TreeFilter.LABELED_ONLY
        ? newestIndex(items)
        : items.findLastIndex((item) => item !== 'start' && item.node.onActivePath),
    row: (item) =>
      item === 'start'
        ? startRow(leafId())
        : treeRow(
            item,
            { leafId: leafId(), viewer },
            excludedIds(current.view?.thread ?? []).has(item.node.id),
          ),
    whenEmpty: () => 'No entry matches.',
    actions: [
      onEnter('menu', async (item, { listing, close }) => {
        const choice = await openEntryMenu(
          tui,
          session.id,
          item === 'start' ? undefined : item.node,
          summary,
        );
        if (choice) close(choice);
        else listing.refresh();
      }),
      {
        key: 'app.tree.filter',
        hint: () => 'mode',
        run: ({ listing }) => {
          filter = FILTERS[FILTERS.findIndex((mode) => mode === filter) + 1] ?? TreeFilter.DEFAULT;
          listing.restart();
        },
      },
      {
        key: 'app.tree.summary',
        hint: () => summaryHint(summary),
        run: () => void (summary.isOn = !summary.isOn),
      },
    ],
  });
}

/** The id of one of the user's messages, on any branch. */
export function pickUserMessage(
  tui: TuiContext,
  { id: sessionId, leafId }: Session,
  title: string,
): Promise<number | undefined> {
  let viewer = '';
  return pick<TreeRow, number>(tui, {
    title: () => title,
    async *read(text, signal) {
      viewer ||= (await readCaller(tui.link)).person;
      yield* readTreeRows(tui.link, { sessionId, filter: TreeFilter.USER_ONLY, text }, signal);
    },
    growsUpwards: true,
    keyOf: idOf,
    startIndex: (items, text) =>
      text ? newestIndex(items) : items.findLastIndex(({ node }) => node.onActivePath),
    row: (item) => treeRow(item, { leafId, viewer }),
    whenEmpty: () => 'No message matches.',
    actions: [onEnter('choose', ({ node }, { close }) => close(node.id))],
  });
}

function idOf(item: Item): number {
  return item === 'start' ? 0 : item.node.id;
}

function newestIndex(items: readonly Item[]): number {
  const ids = items.map(idOf);
  return ids.indexOf(ids.reduce((highest, id) => Math.max(highest, id), 0));
}

const FIRST_PAGE_NODES = 200;
const PAGE_NODES = 1000;
/** Each layout is of all that was read, so a large tree is laid out again only once it has grown by half. */
const LARGE_TREE_NODES = 2000;

/** The tree from its newest entry back, with the filter that the gateway applied. */
async function* readTreeRows(
  link: GatewayLink,
  { sessionId, ...query }: { sessionId: string; filter: TreeFilter; text: string },
  signal: AbortSignal,
): AsyncGenerator<Listed<TreeRow> & { readonly filter: TreeFilter }> {
  const read: ReadTreeResponse[] = [];
  let items: TreeRow[] = [];
  let nodeCount = 0;
  const nodes = new SessionHandle(link, sessionId).tree.nodes({ ...query, newestFirst: true });
  for await (const page of nodes.pages({ limit: PAGE_NODES, firstLimit: FIRST_PAGE_NODES }, signal)) {
    read.push(page);
    nodeCount += page.nodes.length;
    const hasMore = page.nextCursor !== '';
    if (hasMore && items.length > LARGE_TREE_NODES && nodeCount < items.length * 1.5) continue;
    if (nodeCount > items.length || !hasMore) items = layOutTree(read);
    yield { items, hasMore, filter: page.filter };
  }
}

function treeRow({ node, gutter }: TreeRow, view: TreeView, isLeftOut = false): Row {
  const preview = isLeftOut ? styled('dim', `(left out) ${node.preview}`) : node.preview;
  return { text: [styled('dim', gutter), ...headOf(node, view), preview] };
}

function startRow(leafId: number): Row {
  return { text: [leafId === 0 ? '▶ ' : '• ', styled('dim', START)] };
}
