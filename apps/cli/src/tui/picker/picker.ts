import { describeError } from '@coppice/protocol';
import type { Component, Keybinding } from '@earendil-works/pi-tui';
import { type Line, styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { keyName } from '../keys/bindings';
import { TextField } from './dialogs';
import { fitLine, hintLines, type Row, rowLines, ruleLine } from './frame';
import { Listing, type ListSource } from './listing';

export interface PickerControls<Item, Result> {
  readonly listing: Listing<Item>;
  /** `passedKey` goes to whatever has the editor's place next. */
  readonly close: (result?: Result, passedKey?: string) => void;
}

export interface PickerAction<Item, Result> {
  readonly key: Keybinding;
  /** Empty while the action has nothing to do. */
  readonly hint: () => string;
  /** If it throws, the picker stays open and shows why. */
  readonly run: (controls: PickerControls<Item, Result>) => Promise<void> | void;
}

export interface PickerSpec<Item, Result> extends ListSource<Item> {
  readonly title: () => string;
  /** The filter's text at first. */
  readonly initialQuery?: string | undefined;
  /** A line above the rows. */
  readonly heading?: () => Line;
  /** It takes all of the screen that it can, for something that is read through. */
  readonly isTall?: boolean;
  readonly row: (item: Item) => Row;
  readonly actions: readonly PickerAction<Item, Result>[];
  /** Shown under the rows, each cut to the width, so that the list keeps its height as the selection moves. */
  readonly details?: (selected: Item) => Line[];
  /** Shown whole, under those. */
  readonly note?: (selected: Item | undefined) => string;
  readonly whenEmpty?: () => string;
  /** Takes the keys that would otherwise edit the filter, which is then not shown. */
  readonly onOtherKey?: (data: string, controls: PickerControls<Item, Result>) => void;
  readonly otherKeyHint?: string;
  /** Runs beside the picker until that closes. */
  readonly watch?: (listing: Listing<Item>, closed: AbortSignal) => Promise<void>;
}

/** The rules, the filter, the details, the hints and the footer. */
const OTHER_ROWS = 11;

/** Opens a list where the editor was. Undefined if the user leaves it. */
export function pick<Item, Result>(
  tui: TuiContext,
  spec: PickerSpec<Item, Result>,
): Promise<Result | undefined> {
  return tui.dialog<Result | undefined>((close) => new Picker(tui, spec, close));
}

/** The action of Enter, which does nothing where there is no item. */
export function onEnter<Item, Result>(
  hint: string,
  run: (item: Item, controls: PickerControls<Item, Result>) => Promise<void> | void,
): PickerAction<Item, Result> {
  return {
    key: 'tui.select.confirm',
    hint: () => hint,
    run: (controls) =>
      controls.listing.selected === undefined ? undefined : run(controls.listing.selected, controls),
  };
}

class Picker<Item, Result> implements Component {
  readonly #tui: TuiContext;
  readonly #spec: PickerSpec<Item, Result>;
  readonly #filter: TextField;
  readonly #closed = new AbortController();
  readonly #listing: Listing<Item>;
  readonly #controls: PickerControls<Item, Result>;
  #top = 0;
  #isActing = false;
  #problem = '';

  constructor(
    tui: TuiContext,
    spec: PickerSpec<Item, Result>,
    close: (result: Result | undefined, passedKey?: string) => void,
  ) {
    this.#tui = tui;
    this.#spec = spec;
    const listing = (this.#listing = new Listing(spec, tui.redraw));
    this.#controls = {
      listing,
      close: (result, passedKey) => {
        this.#closed.abort();
        listing.close();
        close(result, passedKey);
      },
    };
    this.#filter = new TextField(spec.initialQuery);
    listing.restart(this.#filter.text.trim());
    spec.watch?.(listing, this.#closed.signal).catch((error: unknown) => this.#fail(error));
  }

  invalidate(): void {}

  handleInput(data: string): void {
    const { keys } = this.#tui;
    const { actions, onOtherKey } = this.#spec;
    const listing = this.#listing;
    this.#problem = '';
    if (keys.matches(data, 'tui.select.cancel')) return this.#controls.close();
    const step = this.#steps.find(([key]) => keys.matches(data, key));
    if (step) return listing.whenFresh(() => listing.move(step[1]));
    const action = actions.find(({ key }) => keys.matches(data, key));
    if (action) return listing.whenFresh(() => this.#act(action));
    if (onOtherKey) return onOtherKey(data, this.#controls);
    this.#filter.handleInput(data);
    if (this.#filter.text.trim() !== listing.query) listing.restart(this.#filter.text.trim());
  }

  render(width: number): string[] {
    const { theme } = this.#tui;
    const spec = this.#spec;
    const { items, index, selected, hasMore, isStale } = this.#listing;
    const place = items.length > this.#height ? `${index + 1}/${items.length}${hasMore ? '+' : ''}` : '';
    const problem = this.#problem || this.#listing.problem;
    const note = problem ? styled('red', problem) : styled('dim', spec.note?.(selected) ?? '');
    const details = (selected !== undefined && spec.details?.(selected)) || [];
    return [
      ruleLine(theme, width, spec.title(), isStale && items.length > 0 ? 'looking…' : place),
      ...(spec.onOtherKey ? [] : this.#filter.render(width)),
      ...(spec.heading ? [`  ${fitLine(theme, width - 2, spec.heading())}`] : []),
      ...this.#rowLines(width),
      ...details.map((line) => fitLine(theme, width, line)),
      ...(problem || spec.note?.(selected) ? theme.wrap(note, width) : []),
      ruleLine(theme, width),
      ...hintLines(theme, width, this.#hints),
    ];
  }

  get #height(): number {
    const { rows } = this.#tui;
    const wanted = this.#spec.isTall ? rows : Math.max(Math.floor(rows / 2), 12);
    return Math.max(Math.min(rows - OTHER_ROWS, wanted), 3);
  }

  get #steps(): [Keybinding, number][] {
    return [
      ['tui.select.up', -1],
      ['tui.select.down', 1],
      ['tui.select.pageUp', -this.#height],
      ['tui.select.pageDown', this.#height],
    ];
  }

  get #hints(): string[] {
    const { keys } = this.#tui;
    const { actions, onOtherKey, otherKeyHint } = this.#spec;
    const arrows = `${keyName(keys, 'tui.select.up')}/${keyName(keys, 'tui.select.down')}`.replace(
      /^up\/down$/,
      '↑↓',
    );
    return [
      onOtherKey ? otherKeyHint : 'type to filter',
      `${arrows} move`,
      ...actions.flatMap(({ key, hint }) => (hint() ? `${keyName(keys, key)} ${hint()}` : [])),
      `${keyName(keys, 'tui.select.cancel')} close`,
    ].filter((hint) => hint !== undefined);
  }

  #rowLines(width: number): string[] {
    const { theme } = this.#tui;
    const { items, index, isStale, hasMore, query, problem } = this.#listing;
    if (items.length === 0) {
      const why =
        isStale || hasMore
          ? 'Looking…'
          : (this.#spec.whenEmpty?.() ?? (query ? 'Nothing matches.' : 'There is nothing here.'));
      return problem ? [] : theme.wrap(styled('dim', `  ${why}`), width);
    }
    const height = this.#height;
    const margin = Math.min(2, Math.floor((height - 1) / 2));
    const nearest = Math.min(Math.max(this.#top, index + margin + 1 - height), index - margin);
    this.#top = Math.max(Math.min(nearest, items.length - height), 0);
    return rowLines(
      theme,
      width,
      items.slice(this.#top, this.#top + height).map(this.#spec.row),
      index - this.#top,
    );
  }

  /** One at a time, so that a second Enter doesn't make a second fork. */
  #act({ run }: PickerAction<Item, Result>): void {
    if (this.#isActing) return;
    const acting = run(this.#controls);
    if (!acting) return;
    this.#isActing = true;
    void acting.catch((error: unknown) => this.#fail(error)).finally(() => (this.#isActing = false));
  }

  #fail(error: unknown): void {
    if (!this.#closed.signal.aborted) this.#problem = describeError(error);
    this.#tui.redraw();
  }
}
