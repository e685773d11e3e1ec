import { enumName, type Session, TreeFilter } from '@coppice/protocol';
import { excludedIds, textMatcher, type TreeRow } from '@coppice/thread';
import type { TuiContext } from '../context';
import { onEnter, pick } from '../picker/picker';
import { type Departure, openEntryMenu } from './entry-menu';
import { summaryHint, type SummaryToggle } from './navigate';
import { startRow, treeRow } from './tree-row';
import { readTreeRows } from './tree-source';

type Item = TreeRow | 'start';

const FILTERS = [
  TreeFilter.DEFAULT,
  TreeFilter.NO_TOOLS,
  TreeFilter.USER_ONLY,
  TreeFilter.LABELED_ONLY,
  TreeFilter.ALL,
];

/** Labels and exclusions are made while it is open. It ends with where the user wants to go, if anywhere. */
export function browseTree(tui: TuiContext, session: Session): Promise<Departure | undefined> {
  const { link, current } = tui;
  const summary: SummaryToggle = { isOn: false };
  const leafId = (): number => current.session?.leafId ?? 0;
  let filter: TreeFilter = TreeFilter.UNSPECIFIED;

  return pick<Item, Departure>(tui, {
    title: () => (filter === TreeFilter.UNSPECIFIED ? 'Tree' : `Tree · ${enumName(TreeFilter, filter)}`),
    async *read(text, signal) {
      for await (const { items, hasMore, filter: applied } of readTreeRows(
        link,
        { sessionId: session.id, filter, text },
        signal,
      )) {
        signal.throwIfAborted();
        filter = applied;
        // Typing its name is the short way there in a long session.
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
        : treeRow(item, leafId(), excludedIds(current.view?.thread ?? []).has(item.node.id)),
    whenEmpty: () => 'No entry matches.',
    actions: [
      onEnter('menu', async (item, { listing, close }) => {
        const departure = await openEntryMenu(
          tui,
          session.id,
          item === 'start' ? undefined : item.node,
          summary,
        );
        if (departure) close(departure);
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
  return pick<TreeRow, number>(tui, {
    title: () => title,
    read: (text, signal) => readTreeRows(tui.link, { sessionId, filter: TreeFilter.USER_ONLY, text }, signal),
    growsUpwards: true,
    keyOf: idOf,
    startIndex: (items, text) =>
      text ? newestIndex(items) : items.findLastIndex(({ node }) => node.onActivePath),
    row: (item) => treeRow(item, leafId),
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
