import { Option } from 'commander';
import { apiKeyOption, followOptions } from './flags';
import type { CommandSpec } from './grammar';

export const longWorkCommands = (): CommandSpec[] => [
  {
    usage: 'compact <id> [focus...]',
    summary: 'summarize older turns now, to make room',
    options: followOptions(),
    followsRun: true,
    load: () => import('../commands/session/compact'),
  },
  {
    usage: 'goal <id> [action] [text...]',
    summary: "show or change the session's goal",
    details:
      'Actions: status (the default), set TEXT, pause, resume, clear. An active goal is in every request.',
    load: () => import('../commands/session/goal'),
  },
  {
    usage: 'predict <id>',
    summary: 'guess the message that you will send next',
    options: [apiKeyOption("the predicting model's provider")],
    load: () => import('../commands/session/predict'),
  },
  {
    usage: 'side <id> <question...>',
    summary: 'ask about the context, also while it is busy, and leave no trace there',
    options: [new Option('--keep', 'keep the side thread, to go on with `chat --session`')],
    followsRun: true,
    load: () => import('../commands/session/side'),
  },
];
