import { finishRewind } from '@coppice/client';
import type { RewindResponse, RewoundFile } from '@coppice/protocol';
import { REWIND_FOCUS } from '@coppice/thread';
import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { rewindLines, rewindSummary, SHELL_CAVEAT } from '../../render/rewind';
import { diffLines } from '../../render/tools';
import { type Line, styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { onEnter, pick } from '../picker/picker';
import { cells } from '../theme';
import { navigate, summaryHint, type SummaryToggle } from './navigate';

/** The list's own margin, and that of a line's later rows, which stay clear of the column of + and -. */
const MARGIN = 2;
const CONTINUED = '   ';

export interface Rewind {
  readonly sessionId: string;
  readonly entryId: number;
  readonly force: boolean;
  readonly summarize?: boolean;
}

interface PreviewLine {
  readonly place: number;
  readonly line: Line;
  readonly file?: RewoundFile;
}

/** Shows what a rewind would do to each file. Undefined if the user doesn't want it. */
export function previewRewind(
  tui: TuiContext,
  sessionId: string,
  entryId: number,
  summary: SummaryToggle,
): Promise<Rewind | undefined> {
  let rewind: Rewind = { sessionId, entryId, force: false };
  let files: readonly RewoundFile[] | undefined;
  return pick<PreviewLine, Rewind>(tui, {
    title: () => 'Rewind',
    async *read(_query, signal) {
      ({ files } = await tui.link.call(({ rewinds }) => rewinds.rewind(rewind, { signal }), signal));
      yield { items: previewLines(files, tui.columns - MARGIN), hasMore: false };
    },
    keyOf: ({ place }) => place,
    row: ({ line }) => ({ text: line }),
    note: (selected) =>
      [files?.length && rewindSummary(files, false), SHELL_CAVEAT, selected?.file?.leftAlone]
        .filter(Boolean)
        .join('\n'),
    actions: [
      onEnter('rewind', (_line, { close }) => close({ ...rewind, summarize: summary.isOn })),
      {
        key: 'app.tree.menuSummary',
        hint: () => summaryHint(summary),
        run: () => void (summary.isOn = !summary.isOn),
      },
      {
        key: 'app.rewind.force',
        hint: () => `others' changes: ${rewind.force ? 'replace' : 'keep'}`,
        run: ({ listing }) => {
          rewind = { ...rewind, force: !rewind.force };
          listing.restart();
        },
      },
    ],
    onOtherKey: () => undefined,
  });
}

export async function applyRewind(tui: TuiContext, { summarize, ...rewind }: Rewind): Promise<void> {
  const { link, current, composer, notice } = tui;
  const { sessionId, entryId } = rewind;
  const summary = { sessionId, entryId, summarize, focus: REWIND_FOCUS, forRewind: true };
  const moved = summarize ? await navigate(tui, summary) : undefined;
  if (summarize && !moved) return;
  const request = { ...rewind, keepSummary: moved?.run !== undefined };
  const response = await finishRewind(link, request, `type: /rewind ${entryId || 'start'}`);
  await current.caughtUp(response.session);
  notice(...reportOf(response));
  if (response.message) composer.putBack(response.message);
}

/** Of several files, all are named before the first diff. */
function previewLines(files: readonly RewoundFile[], width: number): PreviewLine[] {
  if (files.length === 0) return [{ place: 0, line: rewindSummary(files, false) }];
  const named = (file: RewoundFile): Line[] => rewindLines([file], { withDiffs: false });
  const lines = [
    ...(files.length > 1 ? [...ofEach(files, named), { line: '' }] : []),
    ...ofEach(files, (file) => [...named(file), ...wrappedDiff(file.diff, width)]),
  ];
  return lines.map((line, place) => ({ ...line, place }));
}

function ofEach(
  files: readonly RewoundFile[],
  linesOf: (file: RewoundFile) => Line[],
): Omit<PreviewLine, 'place'>[] {
  return files.flatMap((file) => linesOf(file).map((line) => ({ line, file })));
}

function wrappedDiff(diff: string, width: number): Line[] {
  return (diff ? diffLines(diff) : []).flatMap(({ style, text }) =>
    wrapTextWithAnsi(cells(text), Math.max(width - CONTINUED.length, 2)).map((row, index) =>
      styled(style, index === 0 ? row : CONTINUED + row),
    ),
  );
}

function reportOf({ files, undoEntryId }: RewindResponse): Line[] {
  const undo = undoEntryId === 0 ? '' : ` To undo it: /rewind ${undoEntryId}`;
  return [...rewindLines(files, { withDiffs: false }), styled('dim', rewindSummary(files, true) + undo)];
}
