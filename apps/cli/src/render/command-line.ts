import { DEFAULT_PROFILE } from '@coppice/protocol';

export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** A command that can be pasted into a shell as it stands. */
export function commandLine(profile: string, ...words: string[]): string {
  const selection = profile === DEFAULT_PROFILE ? [] : ['--profile', profile];
  return ['coppice', ...selection, ...words].map(shellWord).join(' ');
}
