import { Option } from 'commander';
import { nonEmpty, wholeNumberParser } from './flags';
import type { CommandSpec } from './grammar';

export const searchCommand = (): CommandSpec => ({
  usage: 'search <words...>',
  summary: 'find sessions by what was said or done in them',
  details:
    'It finds a message, label or title that holds all the words. Put -- before a word that begins with -.',
  options: [
    new Option('--limit <n>', 'how many (default: 20)').argParser(wholeNumberParser(1)),
    new Option('--cursor <cursor>', 'go on from an earlier page').argParser(nonEmpty),
    new Option('--cwd <dir>', 'only sessions in this directory').argParser(nonEmpty),
  ],
  load: () => import('../commands/session/search'),
});
