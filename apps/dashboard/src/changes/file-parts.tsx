// How a changed file is named and measured, wherever it is listed.
import { showControls } from '@coppice/markup';
import { type ChangeSize, FileAction, type FileDiff } from '@coppice/protocol';
import { fileActionText, filePathText } from '@coppice/thread';
import { plural } from '@coppice/thread/words';
import type { ReactNode } from 'react';

/** As git has them. */
const LETTERS: Record<FileAction, string> = {
  [FileAction.UNSPECIFIED]: 'M',
  [FileAction.MODIFY]: 'M',
  [FileAction.CREATE]: 'A',
  [FileAction.DELETE]: 'D',
  [FileAction.RENAME]: 'R',
};

export function ActionMark({ action }: { action: FileAction }): ReactNode {
  const word = fileActionText({ action });
  return (
    <span className="action" data-action={word} role="img" aria-label={word} title={word}>
      {LETTERS[action]}
    </span>
  );
}

export function LineCounts({ of }: { of: Omit<ChangeSize, 'files'> }): ReactNode {
  if (of.linesAdded + of.linesRemoved === 0) return null;
  return (
    <span className="line-counts">
      <span className="more-lines">+{of.linesAdded}</span>{' '}
      <span className="fewer-lines">−{of.linesRemoved}</span>
    </span>
  );
}

export function Size({ size }: { size: ChangeSize }): ReactNode {
  return (
    <span className="change-size">
      {plural(size.files, 'file')} <LineCounts of={size} />
    </span>
  );
}

export function FileLine({ file }: { file: FileDiff }): ReactNode {
  const name = showControls(filePathText(file));
  return (
    <>
      <ActionMark action={file.action} />
      <code className="clipped" title={name}>
        {name}
      </code>
      <LineCounts of={file} />
    </>
  );
}

export function Remarks({ file }: { file: FileDiff }): ReactNode {
  return file.remarks.length > 0 && <p className="hint remarks">{showControls(file.remarks.join('; '))}</p>;
}
