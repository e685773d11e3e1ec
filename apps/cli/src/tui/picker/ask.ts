import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { keyName } from '../keys/bindings';
import { hintLines, ruleLine } from './frame';
import { TextField } from './text-field';

export interface AskOptions {
  readonly initial?: string | undefined;
  readonly note?: string;
  /** The text is never shown. */
  readonly isSecret?: boolean;
  /** Why a text won't do. The user then goes on editing it. */
  readonly objection?: (text: string) => string | false;
}

/** Asks for one line, and trims it. Undefined if the user leaves. */
export function ask(tui: TuiContext, title: string, options: AskOptions = {}): Promise<string | undefined> {
  const { theme, keys } = tui;
  const field = new TextField(options.initial, options.isSecret);
  const hints = [
    `${keyName(keys, 'tui.select.confirm')} accept`,
    `${keyName(keys, 'tui.select.cancel')} cancel`,
  ];
  let problem = '';
  return tui.dialog<string | undefined>((close) => ({
    invalidate: () => undefined,
    handleInput: (data) => {
      problem = '';
      if (keys.matches(data, 'tui.select.cancel')) return close(undefined);
      if (!keys.matches(data, 'tui.select.confirm')) return field.handleInput(data);
      problem = options.objection?.(field.text.trim()) || '';
      if (!problem) close(field.text.trim());
    },
    render: (width) => [
      ruleLine(theme, width, title),
      ...field.render(width),
      ...(problem ? theme.wrap(styled('red', problem), width) : []),
      ...(options.note ? theme.wrap(styled('dim', options.note), width) : []),
      ruleLine(theme, width),
      ...hintLines(theme, width, hints),
    ],
  }));
}
