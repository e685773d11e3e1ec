import { FileAction, type FileDiff } from '@coppice/protocol';
import { fileActionText, filePathText, lineCountsText } from '@coppice/thread';
import { type Line, type Span, styled } from '../screen/screen';
import { diffLines } from './tools';

const ACTION_WIDTH = 9;

export function fileLine(file: FileDiff): Span[] {
  const style =
    file.action === FileAction.CREATE ? 'green' : file.action === FileAction.DELETE ? 'red' : 'cyan';
  const counts = lineCountsText(file);
  return [
    styled(style, fileActionText(file).padEnd(ACTION_WIDTH)),
    filePathText(file),
    styled('dim', counts && `  ${counts}`),
    styled('yellow', file.remarks.length > 0 ? `  ${file.remarks.join('; ').replaceAll('\n', ' ')}` : ''),
  ];
}

export function fileLines(files: readonly FileDiff[], { withDiffs }: { withDiffs: boolean }): Line[] {
  return files.flatMap((file) => [fileLine(file), ...(withDiffs && file.diff ? diffLines(file.diff) : [])]);
}
