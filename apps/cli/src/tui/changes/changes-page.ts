// `/diff`: the changed files, each one's diff, and comments on its lines.
import { SessionHandle } from '@coppice/client';
import type { FileDiff, Session } from '@coppice/protocol';
import {
  changeSizeText,
  commentOn,
  commentPlace,
  commentsMessage,
  type DiffLine,
  filePathText,
  type LineComment,
  NO_CHANGES,
  oneLine,
  sizeOfFiles,
} from '@coppice/thread';
import { fileLine } from '../../render/changes';
import { age, plural } from '../../render/words';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { choose } from '../picker/choose';
import { ask } from '../picker/dialogs';
import type { Row } from '../picker/frame';
import { onEnter, pick, type PickerAction } from '../picker/picker';
import { applyRewind, previewRewind } from '../tree/navigate';
import { drawDiff, MARGIN } from './diff-rows';
import { sendTo } from './review';

interface DiffRow extends Row {
  readonly key: string;
  /** Undefined for the row that names the file. */
  readonly line?: DiffLine;
}

type FileChoice = 'next' | 'putBack' | 'send';

/** `turnEntryId` is 0 for the whole session. Comments that aren't sent go to the composer. */
export async function showChanges(tui: TuiContext, session: Session, turnEntryId = 0): Promise<void> {
  await new ChangesPage(tui, new SessionHandle(tui.link, session.id), turnEntryId).show();
}

class ChangesPage {
  readonly #tui: TuiContext;
  readonly #handle: SessionHandle;
  /** By their place. */
  readonly #comments = new Map<string, LineComment>();
  #turnEntryId: number;
  #startEntryId = 0;
  #files: readonly FileDiff[] = [];
  #hasMore = false;

  constructor(tui: TuiContext, handle: SessionHandle, turnEntryId: number) {
    this.#tui = tui;
    this.#handle = handle;
    this.#turnEntryId = turnEntryId;
  }

  async show(): Promise<void> {
    const isSent = (await this.#listFiles()) === 'send';
    if (this.#comments.size === 0) return;
    const text = commentsMessage([...this.#comments.values()]);
    if (isSent) await sendTo(this.#tui, this.#handle, text);
    else this.#tui.composer.putBack({ text, attachments: [] });
  }

  #listFiles(): Promise<'send' | undefined> {
    return pick<FileDiff, 'send'>(this.#tui, {
      title: () => {
        const size = this.#hasMore ? '' : changeSizeText(sizeOfFiles(this.#files));
        return [this.#turnEntryId ? 'Changes of one turn' : 'Changes', size].filter(Boolean).join(' · ');
      },
      read: (_query, signal) => this.#read(signal),
      keyOf: ({ path }) => path,
      row: (file) => {
        const count = [...this.#comments.values()].filter(({ path }) => path === file.path).length;
        return {
          text: [...fileLine(file), styled('yellow', count > 0 ? `  ${plural(count, 'comment')}` : '')],
        };
      },
      whenEmpty: () => NO_CHANGES,
      onOtherKey: () => undefined,
      actions: [
        onEnter('open', async (_file, { listing, close }) => {
          for (let file = listing.selected; file; file = listing.selected) {
            const choice = await this.#showFile(file);
            if (choice === 'send') close('send');
            if (choice === 'putBack' && (await this.#putBack(file))) listing.restart();
            if (choice !== 'next') return;
            listing.move(listing.index + 1 < listing.items.length ? 1 : -listing.index);
          }
        }),
        {
          key: 'app.changes.scope',
          hint: () => 'choose a turn',
          run: async ({ listing }) => {
            this.#turnEntryId = (await this.#chooseTurn()) ?? this.#turnEntryId;
            listing.restart();
          },
        },
        {
          key: 'app.changes.putBack',
          hint: () => 'put back',
          run: async ({ listing }) => {
            if (listing.selected && (await this.#putBack(listing.selected))) listing.restart();
          },
        },
        this.#sendAction(),
      ],
    });
  }

  async *#read(signal: AbortSignal): AsyncGenerator<{ items: readonly FileDiff[]; hasMore: boolean }> {
    let items: readonly FileDiff[] = [];
    for await (const page of this.#handle.changes
      .files({ turnEntryId: this.#turnEntryId })
      .pages({}, signal)) {
      this.#files = items = [...items, ...page.files];
      this.#startEntryId = page.startEntryId;
      this.#hasMore = page.nextCursor !== '';
      yield { items, hasMore: this.#hasMore };
    }
  }

  #showFile(file: FileDiff): Promise<FileChoice | undefined> {
    const tui = this.#tui;
    const drawn = [{ line: undefined, rows: [{ text: fileLine(file) }] }, ...drawDiff(tui, file)];
    const withComments = (): DiffRow[] =>
      drawn.flatMap(({ line, rows }, index) => {
        const isPlace = !line || line.oldLine + line.newLine > 0;
        const comment = isPlace && this.#comments.get(commentPlace(commentOn(file.path, line, '')));
        const wrapped = comment ? tui.theme.wrap(comment.text, tui.columns - MARGIN - 2) : [];
        const all = [...rows, ...wrapped.map((text) => ({ text: styled('yellow', `┃ ${text}`) }))];
        return all.map((row, place) => ({ ...row, line, key: `${index}.${place}` }));
      });
    return pick<DiffRow, FileChoice>(tui, {
      title: () => `${filePathText(file)} · ${this.#files.indexOf(file) + 1} of ${this.#files.length}`,
      isTall: true,
      read: () => [{ items: withComments(), hasMore: false }],
      keyOf: ({ key }) => key,
      startIndex: (rows) => rows.findIndex(({ line }) => line?.kind === 'added' || line?.kind === 'removed'),
      row: (row) => row,
      onOtherKey: () => undefined,
      actions: [
        onEnter('comment', async ({ line }, { listing }) => {
          await this.#comment(file, line);
          listing.refresh();
        }),
        {
          key: 'app.changes.nextFile',
          hint: () => (this.#files.length > 1 ? 'next file' : ''),
          run: ({ close }) => close('next'),
        },
        { key: 'app.changes.putBack', hint: () => 'put back', run: ({ close }) => close('putBack') },
        this.#sendAction(),
      ],
    });
  }

  #sendAction<Item, Result>(): PickerAction<Item, Result | 'send'> {
    return {
      key: 'app.changes.send',
      hint: () => (this.#comments.size > 0 ? `send ${plural(this.#comments.size, 'comment')}` : ''),
      run: ({ close }) => (this.#comments.size > 0 ? close('send') : undefined),
    };
  }

  async #comment({ path }: FileDiff, line: DiffLine | undefined): Promise<void> {
    const blank = commentOn(path, line, '');
    const place = commentPlace(blank);
    const initial = this.#comments.get(place)?.text;
    const text = await ask(this.#tui, `Comment on ${place}`, { initial, note: oneLine(blank.quote, 200) });
    if (text) this.#comments.set(place, { ...blank, text });
    else if (text === '') this.#comments.delete(place);
  }

  async #chooseTurn(): Promise<number | undefined> {
    const turns = (await this.#handle.changes.turns()).map(({ entryId, prompt, files, startedAt }) => ({
      value: entryId,
      name: `${entryId}  ${oneLine(prompt, 100)}`,
      aside: [plural(files, 'file'), startedAt && age(startedAt, new Date())].filter(Boolean).join(' · '),
    }));
    const choices = [{ value: 0, name: 'The whole session' }, ...turns];
    return choose(
      this.#tui,
      'Changes of…',
      choices.map((choice) => ({ ...choice, isCurrent: choice.value === this.#turnEntryId })),
    );
  }

  /** False if the user decides against it. */
  async #putBack({ path, oldPath }: FileDiff): Promise<boolean> {
    const paths = oldPath ? [path, oldPath] : [path];
    const rewind = await previewRewind(
      this.#tui,
      this.#handle.id,
      this.#startEntryId,
      { isOn: false },
      paths,
    );
    if (rewind) await applyRewind(this.#tui, rewind);
    return rewind !== undefined;
  }
}
