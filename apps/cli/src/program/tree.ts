import { enumNames, TreeFilter } from '@coppice/protocol';
import { Option } from 'commander';
import { enumParser, nonEmpty, parseProfile, wholeNumberParser } from './flags';
import type { CommandSpec } from './grammar';

export const treeCommands = (): CommandSpec[] => [
  {
    usage: 'tree <id> [words...]',
    summary: 'show every branch; words filter by preview and label',
    options: [
      new Option(
        '--filter <mode>',
        `${enumNames(TreeFilter).join(', ')} (default: treeFilterMode)`,
      ).argParser(enumParser(TreeFilter)),
      new Option('--limit <n>', 'how many of the newest entries (default: 1000)').argParser(
        wholeNumberParser(1),
      ),
      new Option('--cursor <cursor>', 'go on to earlier entries').argParser(nonEmpty),
    ],
    load: () => import('../commands/session/tree'),
  },
  {
    usage: 'navigate <id> <entry>',
    summary: 'go on from another entry, or from `start`',
    details: 'At a user message it lands just before that, and prints its text. No reply starts.',
    options: [new Option('--summarize [focus]', 'take along a summary of the branch that is left')],
    load: () => import('../commands/session/navigate'),
  },
  {
    usage: 'rewind <id> <entry>',
    summary: 'go to an entry, or to `start`, and put the files back as they were',
    details: "Without --apply it only shows what would change. What shell commands changed isn't covered.",
    options: [
      new Option('--apply', 'do it'),
      new Option('--force', 'also replace files that someone else has changed since'),
      new Option('--summarize', 'take along a summary of the branch that is left'),
    ],
    load: () => import('../commands/session/rewind'),
  },
  {
    usage: 'label <id> <entry> [text...]',
    summary: 'label an entry; no text clears its label',
    load: () => import('../commands/session/label'),
  },
  {
    usage: 'exclude <id> <entry>',
    summary: 'leave a message out of the context',
    options: [new Option('--restore', 'take it back in')],
    load: () => import('../commands/session/exclude'),
  },
  {
    usage: 'fork <id>',
    summary: 'make a new session that shares the history so far',
    details: 'It takes the whole tree, unless --at or --before names one path.',
    options: [
      new Option('--at <entry>', 'only the path to this entry, or to `leaf`').conflicts('before'),
      new Option('--before <entry>', 'only the path up to this user message, whose text is printed'),
      new Option('--title <title>', "its title (default: the source's)").argParser(nonEmpty),
      new Option('--cwd <dir>', "its directory (default: the source's)").argParser(nonEmpty),
      new Option('--into <profile>', "its profile (default: the source's)").argParser(parseProfile),
      new Option('--interrupt-source', "once the fork is saved, stop the source's run"),
    ],
    load: () => import('../commands/session/fork'),
  },
];
