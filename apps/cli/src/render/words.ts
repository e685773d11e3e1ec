import { DEFAULT_PROFILE, type Usage } from '@coppice/protocol';
import { dollars, tokens } from '@coppice/thread/words';

export * from '@coppice/thread/words';

export function usageText(usage: Usage): string {
  const input = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
  const cached = usage.cacheReadTokens > 0 ? ` (${tokens(usage.cacheReadTokens)} cached)` : '';
  const cost = usage.costUsd > 0 ? `, ${dollars(usage.costUsd)}` : '';
  const estimated = usage.estimatedReplies ? ' (estimated)' : '';
  return `${tokens(input)} tokens in${cached}, ${tokens(usage.outputTokens)} out${cost}${estimated}`;
}

/** Enough of a UUID to find it by. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}

export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** A command that can be pasted into a shell as it stands. */
export function commandLine(profile: string, ...words: string[]): string {
  const selection = profile === DEFAULT_PROFILE ? [] : ['--profile', profile];
  return ['coppice', ...selection, ...words].map(shellWord).join(' ');
}
