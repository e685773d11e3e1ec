import { textMatcher } from '@coppice/thread';
import type { TuiContext } from '../context';
import { onEnter, pick, type PickerAction } from './picker';

export interface Choice<Value> {
  readonly value: Value;
  readonly name: string;
  readonly aside?: string;
  /** Shown while it is selected. */
  readonly note?: string;
  readonly disabled?: boolean;
  /** It is ticked, and selected at first. */
  readonly isCurrent?: boolean;
}

export interface ChooseOptions<Value> {
  /** A few fixed choices, with no filter. */
  readonly isMenu?: boolean;
  /** A choice made of what was typed. */
  readonly typed?: (query: string) => Choice<Value> | undefined;
  /** Shown with a choice that has no note of its own. */
  readonly note?: string;
  readonly actions?: readonly PickerAction<Choice<Value>, Value>[];
}

/** A picker over choices that are all at hand. */
export function choose<Value>(
  tui: TuiContext,
  title: string,
  choices: readonly Choice<Value>[],
  { isMenu, typed, note = '', actions = [] }: ChooseOptions<Value> = {},
): Promise<Value | undefined> {
  const ticks = choices.some(({ isCurrent }) => isCurrent);
  return pick<Choice<Value>, Value>(tui, {
    title: () => title,
    read: (query) => {
      const matches = textMatcher(query);
      const extra = choices.some(({ name }) => name === query) ? undefined : typed?.(query);
      return [
        {
          items: [...choices.filter(({ name }) => matches(name)), ...(extra ? [extra] : [])],
          hasMore: false,
        },
      ];
    },
    keyOf: ({ name }) => name,
    startIndex: (items, query) =>
      items.findIndex((item) => (query ? item.name === query && choices.includes(item) : item.isCurrent)),
    row: ({ name, aside, disabled, isCurrent }) => ({
      text: ticks ? `${isCurrent ? '✓' : ' '} ${name}` : name,
      aside,
      disabled,
    }),
    note: (choice) => choice?.note || note,
    actions: [
      onEnter('choose', ({ value, disabled }, { close }) => (disabled ? undefined : close(value))),
      ...actions,
    ],
    onOtherKey: isMenu ? () => undefined : undefined,
  });
}

export async function confirm(
  tui: TuiContext,
  question: string,
  yes: string,
  note?: string,
): Promise<boolean> {
  const choices = [
    { value: false, name: 'No', note },
    { value: true, name: yes, note },
  ];
  return (await choose(tui, question, choices, { isMenu: true })) === true;
}
