import type { Imported } from '@coppice/transcripts/read';
import { type Line, styled } from '../screen/screen';
import { plural } from './words';

const SHOWN_WARNINGS = 8;

/** One warning for the file, however much is wrong with it. */
export function importNotes(path: string, { warnings, warningCount, leafKept }: Imported): Line[] {
  const problems = warnings
    .slice(0, SHOWN_WARNINGS)
    .map(({ line, byteOffset, problem }) => `  line ${line}, byte ${byteOffset}: ${problem}`);
  if (warningCount > problems.length) problems.push(`  and ${warningCount - problems.length} more`);
  const warning = [`Warning: ${path} has ${plural(warningCount, 'problem')}.`, ...problems].join('\n');
  const branched = `The session of ${path} has gone on here, so what is new is another branch of its tree.`;
  return [...(warningCount > 0 ? [styled('yellow', warning)] : []), ...(leafKept ? [branched] : [])];
}

export function whatWasAdded({ isOwn, addedEntries }: Imported): string {
  if (isOwn) return 'nothing: its own file';
  return addedEntries === 0 ? 'nothing new' : plural(addedEntries, 'entry', 'entries');
}
