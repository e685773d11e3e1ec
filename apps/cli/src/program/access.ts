import { Option } from 'commander';
import { parseProfile } from './flags';
import type { CommandSpec } from './grammar';

export const accessCommands = (): CommandSpec[] => [
  {
    usage: 'profile',
    summary: 'list and create profiles, which keep sessions and settings apart',
    subcommands: [
      {
        usage: 'list',
        summary: 'list the profiles that you may use',
        load: () => import('../commands/profile/list'),
      },
      {
        usage: 'create <name>',
        summary: 'make a profile with the default settings',
        load: () => import('../commands/profile/create'),
      },
    ],
  },
  {
    usage: 'token',
    summary: 'create, list and revoke named tokens',
    details: "This takes the owner's token. A token's limits prevent accidents, and are no sandbox.",
    subcommands: [
      {
        usage: 'create <name>',
        summary: 'make a token, and print it once',
        details: 'With neither --profile nor --profiles, it is for all profiles.',
        options: [
          new Option('--profiles <a,b>', 'limit it to these profiles').argParser(
            (text: string, earlier: string[] = []) => [
              ...earlier,
              ...text.split(',').map((name) => parseProfile(name.trim())),
            ],
          ),
          new Option('--read-only', 'let it read and watch, and change nothing'),
        ],
        load: () => import('../commands/token/create'),
      },
      {
        usage: 'list',
        summary: 'list tokens and their limits',
        load: () => import('../commands/token/list'),
      },
      {
        usage: 'revoke <name>',
        summary: 'delete a token, and end its open calls',
        load: () => import('../commands/token/revoke'),
      },
    ],
  },
];
