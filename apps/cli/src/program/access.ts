import { Option } from 'commander';
import { parseProfile } from './flags';
import type { CommandSpec } from './grammar';

export const accessCommands = (): CommandSpec[] => [
  {
    usage: 'profile',
    summary: 'list, create, back up and restore profiles',
    subcommands: [
      {
        usage: 'list',
        summary: 'list the profiles that you may use',
        load: () => import('../commands/profile/list'),
      },
      {
        usage: 'roles',
        summary: 'list the roles that a new session can have',
        load: () => import('../commands/profile/roles'),
      },
      {
        usage: 'create <name>',
        summary: 'make a profile with the default settings',
        load: () => import('../commands/profile/create'),
      },
      {
        usage: 'backup <file>',
        summary: "save the profile's sessions and files, without keys",
        details: 'Work may go on meanwhile.',
        options: [new Option('--overwrite', 'replace the file if it exists')],
        load: () => import('../commands/profile/backup'),
      },
      {
        usage: 'restore <file>',
        summary: 'add what a backup has and the profile lacks',
        details: 'It goes into the profile that it was made of, or the one that --profile names.',
        options: [new Option('--overwrite', "replace the profile's files that differ; never a session")],
        load: () => import('../commands/profile/restore'),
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
