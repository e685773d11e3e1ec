import { forkScopeAt } from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import { type Session, TreeFilter, type TreeNode } from '@coppice/protocol';
import { ancestorFinder } from '@coppice/thread';
import { plural } from '@coppice/thread/words';
import { GitFork, Tag } from 'lucide-react';
import {
  type KeyboardEvent,
  type ReactNode,
  useEffect,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from 'react';
import { Link } from 'wouter';
import { handleOf } from '../gateway/link';
import { usePages } from '../gateway/requests';
import { useCanWrite } from '../gateway/sign-in';
import { forkAndOpen } from '../session/actions';
import { usePersonAndHost } from '../session/people';
import { MoreButton } from '../ui/buttons';
import { openDialog, TextDialog } from '../ui/dialog';
import { attempt, Problem } from '../ui/notice';
import { titleOf } from '../ui/words';
import { JumpDialog } from './jump-dialog';
import { Lanes } from './lanes';
import { drawTree } from './picture';

const PAGE_NODES = 1000;
const UNFOLD_NODES = 50;

const FILTERS = [
  [TreeFilter.DEFAULT, 'The conversation'],
  [TreeFilter.NO_TOOLS, 'Without tools'],
  [TreeFilter.USER_ONLY, 'Your messages'],
  [TreeFilter.LABELED_ONLY, 'Labelled'],
  [TreeFilter.ALL, 'Every entry'],
] as const;

/** These filters show few rows, all of them wanted, so nothing is folded. */
const UNFOLDED_FILTERS = [TreeFilter.USER_ONLY, TreeFilter.LABELED_ONLY];

const SPEAKERS: Readonly<Record<string, string>> = {
  'user-message': 'You',
  'assistant-message': 'Agent',
  'tool-result': 'Tool',
};

export function TreeView({ session }: { session: Session }): ReactNode {
  const canWrite = useCanWrite();
  // In a team, the reader may not be the author.
  const speakers = usePersonAndHost(session) ? { ...SPEAKERS, 'user-message': 'User' } : SPEAKERS;
  const sessionId = session.id;
  const [filter, setFilter] = useState<TreeFilter>(TreeFilter.UNSPECIFIED);
  const [unfolded, setUnfolded] = useState<ReadonlySet<number>>(new Set());
  const [selectedId, setSelectedId] = useState(0);
  const { tree } = handleOf(sessionId);
  const nodes = usePages(['tree', sessionId, filter], tree.nodes({ filter, newestFirst: true }), {
    limit: PAGE_NODES,
    gcTime: 0,
  });
  const forks = usePages(['forks', sessionId], tree.forks());
  const { refetch } = nodes;
  const entryCount = session.counts?.entries;
  useEffect(() => void refetch(), [refetch, entryCount]);

  const pages = nodes.data?.pages;
  const { rows, leafId } = useMemo(() => {
    const leafId = ancestorFinder(pages ?? [])(pages?.[0]?.leafId ?? 0);
    const source = { pages: pages ?? [], forks: forks.data?.pages.flatMap((page) => page.forks) ?? [] };
    const foldsRuns = !UNFOLDED_FILTERS.some((narrow) => narrow === pages?.[0]?.filter);
    return {
      leafId,
      rows: drawTree({ ...source, foldsRuns, unfolded: new Set([...unfolded, leafId, selectedId]) }),
    };
  }, [pages, forks.data, unfolded, selectedId]);

  const list = useRef<HTMLUListElement>(null);
  useEffect(
    () => void list.current?.querySelector('[aria-current=true]')?.scrollIntoView({ block: 'center' }),
    [nodes.isSuccess],
  );
  // A fold's row may go as it opens, so the last row that it hid takes the focus.
  useLayoutEffect(
    () => list.current?.querySelector<HTMLElement>(`[data-node="${[...unfolded].at(-1)}"]`)?.focus(),
    [unfolded],
  );

  return (
    <div className="scroller">
      <div className="column tree">
        <div className="tree-bar">
          <p className="hint">
            The coloured line is the active path.
            {canWrite && ' Choose an entry to go there, label it or fork.'}
          </p>
          <select
            aria-label="Show"
            value={filter || pages?.[0]?.filter}
            onChange={({ target }) => setFilter(Number(target.value) as TreeFilter)}
          >
            {FILTERS.map(([value, label]) => (
              <option key={value} value={value}>
                {label}
              </option>
            ))}
          </select>
        </div>
        <Problem error={nodes.error ?? forks.error} />
        <MoreButton pages={nodes}>Earlier entries</MoreButton>
        {nodes.isSuccess && rows.length === 0 && <p className="hint opening">There is nothing to show.</p>}
        <ul ref={list} aria-label="Tree" onKeyDown={moveFocus}>
          {rows.map((row) => {
            const { subject } = row;
            if (subject.kind === 'fork')
              return (
                <li key={subject.session.id}>
                  <Lanes row={row} />
                  <Link className="node" href={`/sessions/${subject.session.id}`}>
                    <span className="kind">
                      <GitFork /> Fork
                    </span>
                    <span className="clipped">{titleOf(subject.session)}</span>
                  </Link>
                </li>
              );
            if (subject.kind === 'fold') {
              const ids = subject.nodes.map(({ id }) => id);
              return (
                <li key={`fold ${ids[0]}`}>
                  <Lanes row={row} />
                  <button
                    className="node fold-row"
                    onClick={() => setUnfolded(new Set([...unfolded, ...ids.slice(-UNFOLD_NODES)]))}
                  >
                    {plural(ids.length, 'more entry', 'more entries')}
                  </button>
                </li>
              );
            }
            const { node } = subject;
            const isSelected = node.id === selectedId;
            return (
              <li key={node.id} data-active={row.isActive} aria-current={node.id === leafId}>
                <Lanes row={row} isLeaf={node.id === leafId} />
                <div className="node-box" data-selected={isSelected}>
                  <button
                    className="node"
                    data-node={node.id}
                    aria-expanded={isSelected}
                    onClick={() => setSelectedId(isSelected ? 0 : node.id)}
                  >
                    <NodeText node={node} speakers={speakers} isLeaf={node.id === leafId} />
                  </button>
                  {isSelected && <NodeMenu session={session} node={node} />}
                </div>
              </li>
            );
          })}
        </ul>
        <MoreButton pages={forks}>More forks</MoreButton>
      </div>
    </div>
  );
}

function NodeText({
  node,
  speakers,
  isLeaf,
}: {
  node: TreeNode;
  speakers: typeof SPEAKERS;
  isLeaf: boolean;
}): ReactNode {
  return (
    <>
      <span className="kind">
        {node.waking ? 'Waking' : (speakers[node.kind] ?? node.kind.replaceAll('-', ' '))}
      </span>{' '}
      {node.label && (
        <span className="label">
          <Tag /> <span className="clipped">{showControls(node.label)}</span>
        </span>
      )}{' '}
      <span className="clipped">{showControls(node.preview)}</span>{' '}
      {isLeaf && <span className="here">Here</span>}
    </>
  );
}

function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>('.node')];
  stops[stops.findIndex((stop) => stop.closest('li')?.contains(document.activeElement)) + step]?.focus();
}

function NodeMenu({ session, node }: { session: Session; node: TreeNode }): ReactNode {
  const sessionId = session.id;
  const entryId = node.id;
  const canWrite = useCanWrite();

  const label = (): void =>
    openDialog(
      <TextDialog
        title="Label the entry"
        label="Label"
        verb="Save"
        initial={node.label}
        hint="Leave it empty to clear the label."
        onSubmit={(text) => handleOf(sessionId).tree.label(entryId, text)}
      />,
    );
  const scope = forkScopeAt(node);

  return (
    <div className="choices">
      {canWrite && (
        <>
          <button onClick={() => openDialog(<JumpDialog sessionId={sessionId} node={node} />)}>
            Jump here
          </button>
          <button onClick={label}>Label</button>
          <button onClick={() => attempt(forkAndOpen(sessionId, { scope }))}>Fork</button>
          <button
            title="With the files as they were at this entry"
            onClick={() => attempt(forkAndOpen(sessionId, { scope, worktree: { branch: '' } }))}
          >
            Fork into a worktree
          </button>
        </>
      )}
      <Link href={`/sessions/${sessionId}?entry=${entryId}`}>Read in the chat</Link>
      <span className="when">
        Entry {entryId} ·{' '}
        {node.createdAt?.toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' })}
      </span>
    </div>
  );
}
