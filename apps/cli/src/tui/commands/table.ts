import type { SlashCommand } from '../context';

/** In the order that /help lists them. */
export const COMMANDS: readonly SlashCommand[] = [
  { name: 'quit', summary: 'leave; running work goes on', atOnce: true, run: (tui) => tui.quit() },
];
