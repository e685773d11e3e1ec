import type { Usage } from '@coppice/protocol';
import { dollars, tokens } from '@coppice/thread/words';
import type { Cli } from '../cli';

export * from '@coppice/thread/words';

export function usageText(usage: Usage): string {
  const input = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
  const cached = usage.cacheReadTokens > 0 ? ` (${tokens(usage.cacheReadTokens)} cached)` : '';
  const cost = usage.costUsd > 0 ? `, ${dollars(usage.costUsd)}` : '';
  const estimated = usage.estimatedReplies ? ' (estimated)' : '';
  return `${tokens(input)} tokens in${cached}, ${tokens(usage.outputTokens)} out${cost}${estimated}`;
}

export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** What decides the gateway and the profile that a command reaches. */
export type CommandScope = Pick<Cli, 'profile' | 'usualProfile' | 'isLocal'>;

/** A command that can be pasted into a shell as it stands, and reaches the same gateway and profile as this one. */
export function commandLine({ profile, usualProfile, isLocal }: CommandScope, ...words: string[]): string {
  const selection = [
    ...(isLocal ? ['--local'] : []),
    ...(profile === usualProfile ? [] : ['--profile', profile]),
  ];
  return ['coppice', ...selection, ...words].map(shellWord).join(' ');
}

/** It finds the session in any profile. To name one would fork the session into it. */
export function resumeCommand(scope: CommandScope, id: string): string {
  return commandLine({ ...scope, profile: scope.usualProfile }, '--resume', id);
}
