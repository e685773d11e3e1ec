import { enumName, RewindAction, type RewindResponse, type RewoundFile } from '@coppice/protocol';
import { filePathText } from '@coppice/thread';
import { type Line, styled } from '../screen/screen';
import { diffLines } from './tools';
import { plural } from './words';

export function rewindLines(files: readonly RewoundFile[], { withDiffs }: { withDiffs: boolean }): Line[] {
  return files.flatMap((file) => [fileLine(file), ...(withDiffs && file.diff ? diffLines(file.diff) : [])]);
}

export function directoryNote({ directories }: RewindResponse): string[] {
  return directories.length > 0 ? [`In ${directories.join(' and ')}:`] : [];
}

export function rewindSummary(files: readonly RewoundFile[], isApplied: boolean): string {
  if (files.length === 0) return 'No file needs putting back.';
  const left = files.filter(({ leftAlone }) => leftAlone).length;
  const put = `${isApplied ? 'Put' : 'This would put'} back ${plural(files.length - left, 'file')}`;
  return left === 0 ? `${put}.` : `${put}, and ${isApplied ? 'left' : 'leave'} ${left} alone.`;
}

function fileLine({ path, action, conflict, leftAlone }: RewoundFile): Line {
  const verb = leftAlone ? 'leave' : enumName(RewindAction, action);
  const remark = leftAlone || (conflict ? "This replaces someone else's change." : '');
  return [
    styled(remark ? 'yellow' : 'cyan', verb.padEnd(8)),
    filePathText({ path, oldPath: '' }),
    styled('yellow', remark && `  ${remark}`),
  ];
}
