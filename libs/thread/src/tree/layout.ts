import type { HiddenRun, TreeNode } from '@coppice/protocol';

/** Deeper forks are drawn at this depth, or a long session's lines would leave the screen. */
const MAX_GUTTER_LEVELS = 12;

export interface TreePage {
  readonly nodes: readonly TreeNode[];
  readonly hidden: readonly HiddenRun[];
}

export interface TreeRow {
  readonly node: TreeNode;
  /** Its nearest ancestor among the rows; 0 for none. */
  readonly shownParentId: number;
  /** The lines to draw before it, as in `│  ├─ `. */
  readonly gutter: string;
}

/** A row for each node of the pages read so far. It indents only at forks, and puts the active path first. */
export function layOutTree(pages: readonly TreePage[]): TreeRow[] {
  const children = childrenByParent(pages);
  const rows: TreeRow[] = [];
  const pending: (TreeRow & { levels: readonly string[] })[] = [];
  const pushChildren = (shownParentId: number, above: readonly string[]): void => {
    const siblings = children.get(shownParentId) ?? [];
    const levels = siblings.length > 1 ? above.slice(1 - MAX_GUTTER_LEVELS) : above;
    for (const [index, node] of siblings.toReversed().entries()) {
      const [branch, below] = siblings.length === 1 ? [] : index === 0 ? ['└─ ', '   '] : ['├─ ', '│  '];
      const gutter = levels.join('') + (branch ?? '');
      pending.push({ node, shownParentId, gutter, levels: below ? [...levels, below] : levels });
    }
  };

  pushChildren(0, []);
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { levels, ...row } = next;
    rows.push(row);
    pushChildren(row.node.id, levels);
  }
  return rows;
}

/** Each node under its nearest shown ancestor, or under 0. The active path comes first, then the oldest. */
export function childrenByParent(pages: readonly TreePage[]): Map<number, TreeNode[]> {
  const nodes = pages.flatMap((page) => page.nodes).sort((a, b) => a.id - b.id);
  const shownAncestorOf = ancestorFinder(pages);
  const children = new Map<number, TreeNode[]>();
  for (const node of nodes) {
    const parentId = shownAncestorOf(node.parentId);
    const siblings = children.get(parentId) ?? [];
    if (node.onActivePath) siblings.unshift(node);
    else siblings.push(node);
    children.set(parentId, siblings);
  }
  return children;
}

/** Finds the nearest shown entry at or above an id. An entry of a page that hasn't been read leads to 0. */
export function ancestorFinder(pages: readonly TreePage[]): (id: number) => number {
  const shown = new Set(pages.flatMap((page) => page.nodes.map(({ id }) => id)));
  const runs = pages.flatMap((page) => page.hidden).sort((a, b) => a.firstId - b.firstId);
  const shownAbove = new Map<HiddenRun | undefined, number>();
  const find = (id: number): number => (shown.has(id) ? id : (shownAbove.get(runWith(runs, id)) ?? 0));
  // A parent's id is the lower, so each run needs only those before it.
  for (const run of runs) shownAbove.set(run, find(run.parentId));
  return find;
}

function runWith(runs: readonly HiddenRun[], id: number): HiddenRun | undefined {
  for (let low = 0, high = runs.length - 1; low <= high;) {
    const middle = (low + high) >>> 1;
    const run = runs[middle];
    if (!run || id < run.firstId) high = middle - 1;
    else if (id > run.lastId) low = middle + 1;
    else return run;
  }
  return undefined;
}
