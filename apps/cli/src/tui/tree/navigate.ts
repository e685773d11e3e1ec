import { type Destination, SessionHandle, statusOfRun } from '@coppice/client';
import {
  type NavigateResponse,
  Outcome,
  required,
  type RewindResponse,
  type RewoundFile,
} from '@coppice/protocol';
import { appliedRewind, laterCommitsText } from '@coppice/thread';
import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { directoryNote, rewindLines, rewindSummary } from '../../render/rewind';
import { diffLines } from '../../render/tools';
import { type Line, styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { onEnter, pick } from '../picker/picker';
import { cells } from '../theme';

export interface SummaryToggle {
  isOn: boolean;
}

export function summaryHint({ isOn }: SummaryToggle): string {
  return `summary: ${isOn ? 'on' : 'off'}`;
}

/** Goes back, and gives the prompt there to the composer. Undefined if that failed or was stopped. */
export async function navigate(
  { link, current, composer, notice }: TuiContext,
  sessionId: string,
  destination: Destination,
): Promise<NavigateResponse | undefined> {
  const handle = new SessionHandle(link, sessionId);
  const response = await handle.tree.navigate(destination);
  const { run, session, outcome } = response.run
    ? await handle.wait(statusOfRun(response.run, required(response.session, 'the session')))
    : { ...response, outcome: Outcome.COMPLETED };
  await current.caughtUp(session);
  if (outcome === Outcome.COMPLETED) {
    if (!destination.files?.paths?.length) composer.returnPrompt(response.message);
    return { ...response, run, session };
  }
  // The pane has shown the run's problem, which tells of a rewind that got further.
  const what = run?.summary ? "The summary wasn't written" : "The rewind wasn't made";
  if (!run?.rewind?.undoEntryId) notice(styled('yellow', `${what}, so the conversation stays where it was.`));
  return undefined;
}

/** The list's own margin, and that of a line's later rows, which stay clear of the column of + and -. */
const MARGIN = 2;
const CONTINUED = '   ';

export interface Rewind {
  readonly sessionId: string;
  readonly entryId: number;
  readonly force: boolean;
  readonly summarize: boolean;
  /** Only these files, and the conversation stays. Empty for all. */
  readonly paths: string[];
  readonly preview: RewindResponse;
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
  paths: string[] = [],
): Promise<Rewind | undefined> {
  const { tree } = new SessionHandle(tui.link, sessionId);
  let request = { entryId, paths, force: false };
  const isWhole = paths.length === 0;
  let shown: Omit<Rewind, 'summarize'> | undefined;
  return pick<PreviewLine, Rewind>(tui, {
    title: () => (isWhole ? 'Rewind' : 'Put back'),
    async *read(_query, signal) {
      const asked = request;
      const preview = await tree.rewind(asked, signal);
      shown = { ...asked, sessionId, preview };
      yield { items: previewLines(preview.files, tui.columns - MARGIN), hasMore: false };
    },
    keyOf: ({ place }) => place,
    row: ({ line }) => ({ text: line }),
    note: (selected) =>
      [
        ...(shown ? directoryNote(shown.preview) : []),
        shown?.preview.files.length && rewindSummary(shown.preview.files, false),
        laterCommitsText(shown?.preview.laterCommits ?? 0),
        selected?.file?.leftAlone,
      ]
        .filter(Boolean)
        .join('\n'),
    actions: [
      onEnter(
        isWhole ? 'rewind' : 'put back',
        (_line, { close }) => shown && close({ ...shown, summarize: summary.isOn }),
      ),
      {
        key: 'app.tree.menuSummary',
        hint: () => (isWhole ? summaryHint(summary) : ''),
        run: () => void (summary.isOn = isWhole && !summary.isOn),
      },
      {
        key: 'app.rewind.force',
        hint: () => `others' changes: ${request.force ? 'replace' : 'keep'}`,
        run: ({ listing }) => {
          request = { ...request, force: !request.force };
          listing.restart();
        },
      },
    ],
    onOtherKey: () => undefined,
  });
}

export async function applyRewind(
  tui: TuiContext,
  { sessionId, force, paths, preview, ...destination }: Rewind,
): Promise<void> {
  const moved = await navigate(tui, sessionId, { ...destination, files: { force, paths, preview } });
  if (!moved) return;
  const { files, laterCommits } = appliedRewind(preview, required(moved.run, 'the run'), moved.session);
  tui.notice(
    ...rewindLines(files, { withDiffs: false }),
    styled('dim', rewindSummary(files, true)),
    ...(laterCommits > 0 ? [styled('yellow', laterCommitsText(laterCommits))] : []),
  );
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
