import type { RewindResponse, RewoundFile } from '@coppice/protocol';
import { rewindLines, rewindSummary, SHELL_CAVEAT } from '../../render/rewind';
import { type Line, styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { onEnter, pick } from '../picker/picker';

export interface Rewind {
  readonly sessionId: string;
  readonly entryId: number;
  readonly force: boolean;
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
): Promise<Rewind | undefined> {
  let rewind: Rewind = { sessionId, entryId, force: false };
  let files: readonly RewoundFile[] | undefined;
  return pick<PreviewLine, Rewind>(tui, {
    title: () => 'Rewind',
    async *read(_query, signal) {
      ({ files } = await tui.link.call(({ rewinds }) => rewinds.rewind(rewind, { signal }), signal));
      yield { items: previewLines(files), hasMore: false };
    },
    keyOf: ({ place }) => place,
    row: ({ line }) => ({ text: line }),
    note: (selected) =>
      [files?.length && rewindSummary(files, false), SHELL_CAVEAT, selected?.file?.leftAlone]
        .filter(Boolean)
        .join('\n'),
    actions: [
      onEnter('rewind', (_line, { close }) => close(rewind)),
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

export async function applyRewind(
  { link, current, composer, notice }: TuiContext,
  rewind: Rewind,
): Promise<void> {
  const response = await link.call(({ rewinds }) => rewinds.rewind({ ...rewind, apply: true }));
  await current.caughtUp(response.session);
  notice(...reportOf(response));
  if (response.message) composer.putBack(response.message);
}

/** Of several files, all are named before the first diff. */
function previewLines(files: readonly RewoundFile[]): PreviewLine[] {
  const linesOf = (withDiffs: boolean): Omit<PreviewLine, 'place'>[] =>
    files.flatMap((file) => rewindLines([file], { withDiffs }).map((line) => ({ line, file })));
  const lines =
    files.length === 0
      ? [{ line: rewindSummary(files, false) }]
      : [...(files.length > 1 ? [...linesOf(false), { line: '' }] : []), ...linesOf(true)];
  return lines.map((line, place) => ({ ...line, place }));
}

function reportOf({ files, undoEntryId }: RewindResponse): Line[] {
  const undo = undoEntryId === 0 ? '' : ` To undo it: /rewind ${undoEntryId}`;
  return [...rewindLines(files, { withDiffs: false }), styled('dim', rewindSummary(files, true) + undo)];
}
