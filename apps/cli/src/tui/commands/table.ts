import type { SlashCommand } from '../context';
import { SESSION_COMMANDS } from '../saved/commands';
import { SETTINGS_COMMANDS } from '../settings/commands';
import { TREE_COMMANDS } from '../tree/commands';
import { WORK_COMMANDS } from './work';

/** In the order that /help lists them. */
export const COMMANDS: readonly SlashCommand[] = [
  ...WORK_COMMANDS,
  ...SESSION_COMMANDS,
  ...TREE_COMMANDS,
  ...SETTINGS_COMMANDS,
  { name: 'quit', summary: 'leave; running work goes on', atOnce: true, run: (tui) => tui.quit() },
];
