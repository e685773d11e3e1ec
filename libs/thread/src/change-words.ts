// What every client says about changed files, worktrees and landings.
import {
  type ChangeSize,
  FileAction,
  type FileChange,
  type FileDiff,
  type Landing,
  type LeftOutFile,
  type Worktree,
} from '@coppice/protocol';
import { ALL_FILES } from './file-trails';
import { plural } from './words';

const MAX_NAMED_FILES = 3;

export const NO_CHANGES = 'No file was changed.';

const FILE_ACTIONS: Record<FileAction, string> = {
  [FileAction.UNSPECIFIED]: 'changed',
  [FileAction.MODIFY]: 'changed',
  [FileAction.CREATE]: 'new',
  [FileAction.DELETE]: 'deleted',
  [FileAction.RENAME]: 'renamed',
};

/** As in `3 files +10 −2`. Empty for no file. */
export function changeSizeText(size: ChangeSize | undefined): string {
  return size?.files ? `${plural(size.files, 'file')} ${lineCountsText(size)}`.trimEnd() : '';
}

/** As in `+10 −2`. Empty for no line. */
export function lineCountsText({ linesAdded, linesRemoved }: Omit<ChangeSize, 'files'>): string {
  return linesAdded + linesRemoved > 0 ? `+${linesAdded} −${linesRemoved}` : '';
}

export function sizeOfFiles(files: readonly FileDiff[]): ChangeSize {
  const sum = (key: 'linesAdded' | 'linesRemoved'): number =>
    files.reduce((total, file) => total + file[key], 0);
  return { files: files.length, linesAdded: sum('linesAdded'), linesRemoved: sum('linesRemoved') };
}

export function fileActionText({ action }: Pick<FileDiff, 'action'>): string {
  return FILE_ACTIONS[action];
}

/** With its old name, if it was renamed. */
export function filePathText({ path, oldPath }: Pick<FileDiff, 'path' | 'oldPath'>): string {
  return pathsText(oldPath ? [oldPath, path] : [path], ' → ');
}

/** On one line, so that no name can pass for another row of a list. */
function pathsText(paths: readonly string[], separator = ', '): string {
  return paths.join(separator).replaceAll('\n', '\\n');
}

/** One line, as in `new a.txt +3 −0`. */
export function fileText(file: FileDiff): string {
  const remarks = file.remarks.length > 0 ? `(${file.remarks.join('; ')})` : '';
  return [fileActionText(file), filePathText(file), lineCountsText(file), remarks].filter(Boolean).join(' ');
}

/** As in `changed a, b, c and 2 more`. Empty for none. */
export function changedFilesText(changes: readonly FileChange[]): string {
  const paths = [...new Set(changes.map(({ path }) => path))];
  const unrecorded = changes.find(({ path }) => path === ALL_FILES)?.unrecorded;
  if (unrecorded) return `its changes to files weren't recorded: ${unrecorded}`;
  if (paths.length === 0) return '';
  const more = paths.length - MAX_NAMED_FILES;
  return `changed ${pathsText(paths.slice(0, MAX_NAMED_FILES))}${more > 0 ? ` and ${more} more` : ''}`;
}

/** `landed`, `discarded`, both, or empty. */
export function worktreeStateText(worktree: Worktree | undefined): string {
  return [worktree?.landed && 'landed', worktree?.discarded && 'discarded'].filter(Boolean).join(', ');
}

/** As in `coppice/fix (landed)`. Empty with no worktree. */
export function branchText(worktree: Worktree | undefined): string {
  const state = worktreeStateText(worktree);
  return state ? `${worktree?.branch} (${state})` : (worktree?.branch ?? '');
}

export interface LandingTerms {
  /** Otherwise it is a preview. */
  readonly isApplied: boolean;
  readonly undo?: boolean;
  /** The checkout: `Worktree.source`. */
  readonly source: string;
}

/** What a landing did, or would do, in a sentence or two. */
export function landingText(
  { files, conflicts }: Landing,
  { isApplied, undo, source }: LandingTerms,
): string {
  if (conflicts.length > 0) {
    const cause = undo
      ? `${plural(conflicts.length, 'file has', 'files have')} changed since the landing`
      : `${plural(conflicts.length, 'file conflicts', 'files conflict')} with ${source}`;
    return `${cause}, so nothing ${isApplied ? 'was' : 'would be'} changed: ${pathsText(conflicts)}.`;
  }
  if (files.length === 0)
    return undo ? 'No file needs putting back.' : `There is nothing to land in ${source}.`;
  const count = plural(files.length, 'file');
  if (undo) return `${isApplied ? 'Put' : 'This would put'} back ${count} in ${source}.`;
  return isApplied
    ? `Landed ${count} in ${source}. Nothing is staged or committed there.`
    : `This would land ${changeSizeText(sizeOfFiles(files))} in ${source}.`;
}

/** A line for each of `Landing.leftOut`. */
export function leftOutLines(files: readonly LeftOutFile[]): string[] {
  return files.map(({ path, reason }) => `${pathsText([path])} stays in the worktree: ${reason}.`);
}

/** A line for each of `ForkSessionResponse.notRewound`. */
export function notRewoundLines(files: readonly LeftOutFile[]): string[] {
  return files.map(({ path, reason }) => `${pathsText([path])} is as the source has it now: ${reason}.`);
}

export function discardedText({ branch }: Worktree): string {
  return `Removed the worktree. Its work is on the branch ${branch}.`;
}

/** After the source was merged into the worktree. */
export function resolvingText(conflicts: readonly string[]): string {
  return conflicts.length === 0
    ? 'The checkout is merged into the worktree, with no conflict. It can land now.'
    : `The agent is resolving ${pathsText(conflicts)} in its worktree. Land it again once that is done.`;
}
