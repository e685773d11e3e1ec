import { MAX_SUMMARY_CHARACTERS, usageOf } from '@coppice/client';
import { keybindingsPath } from '@coppice/profile/home';
import { oneLine } from '@coppice/thread';
import { type Keybinding, visibleWidth } from '@earendil-works/pi-tui';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import type { Draw, RenderContext } from '../conversation/block';
import { APP_KEYS, keyNames } from '../keys/bindings';

type Row = readonly [name: string, meaning: string];

const NARROWEST_MEANING = 30;

export function drawHelp({ listCommands, keys, cli }: TuiContext): Draw {
  const named = (action: Keybinding): string => keyNames(keys, action).join(', ');
  const commandRows = listCommands().map((command): Row => [
    usageOf(command),
    oneLine(command.summary, MAX_SUMMARY_CHARACTERS),
  ]);
  const keyRows: Row[] = [
    [named('tui.input.submit'), 'send; while it works, steer'],
    [`${named('tui.input.newLine')}, ctrl+j`, 'a new line'],
    ...Object.entries(APP_KEYS).map(([action, { description }]): Row => [
      named(action as Keybinding),
      description,
    ]),
    [named('tui.input.tab'), 'complete, or accept a prediction'],
    ['@', "complete a file's path"],
    ['!COMMAND', "run it here; the model doesn't see a !!COMMAND"],
  ];
  return (context) => [
    context.theme.bold('Commands'),
    ...columns(commandRows, context),
    '',
    context.theme.bold('Keys'),
    ...columns(
      keyRows.filter(([name]) => name !== ''),
      context,
    ),
    ...context.theme.wrap(styled('dim', `Remap them in ${keybindingsPath(cli.home)}.`), context.width),
  ];
}

/** A name too long for its column gets a row to itself. */
function columns(rows: readonly Row[], { theme, width }: RenderContext): string[] {
  const widest = Math.max(...rows.map(([name]) => visibleWidth(name)));
  const column = Math.max(Math.min(widest + 4, width - NARROWEST_MEANING, Math.floor(width / 3)), 4);
  return rows.flatMap(([name, meaning]) => {
    const head = `  ${theme.line(styled('cyan', name))}`;
    const body = theme.wrap(meaning, width - column).map((row) => ' '.repeat(column) + row);
    const used = visibleWidth(head);
    return used + 2 > column ? [head, ...body] : [head + (body[0] ?? '').slice(used), ...body.slice(1)];
  });
}
