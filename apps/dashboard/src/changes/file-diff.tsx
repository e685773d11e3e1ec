import { type Html, languageOfPath, showControls } from '@coppice/markup';
import type { FileDiff } from '@coppice/protocol';
import { commentOn, type DiffLine, type LineComment, parseDiff } from '@coppice/thread';
import { Undo2 } from 'lucide-react';
import { type CSSProperties, memo, type ReactNode, useMemo, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import { useCanWrite } from '../gateway/sign-in';
import { useCell } from '../state/cell';
import { CodeLine } from '../ui/markup';
import { moveFocus } from '../ui/move-focus';
import { CommentBox, commentKey, commentsOf, putComment } from './comments';
import { FileLine, Remarks } from './file-parts';
import { highlightDiff } from './highlight';

const MORE_LINES = 1000;
const SIGNS: Partial<Record<DiffLine['kind'], string>> = { added: '+', removed: '−' };

interface FileDiffProps {
  readonly sessionId: string;
  readonly file: FileDiff;
  /** Undefined until it has come. */
  readonly diff: string | undefined;
  readonly firstLines: number;
  readonly onPutBack: () => void;
}

export function FileDiffView({ sessionId, file, diff, firstLines, onPutBack }: FileDiffProps): ReactNode {
  const canWrite = useCanWrite();
  const { path } = file;
  return (
    <section className="file-diff" aria-label={showControls(path)} data-path={path} tabIndex={-1}>
      <header>
        <FileLine file={file} />
        {canWrite && (
          <button className="quiet" onClick={onPutBack}>
            <Undo2 size={14} /> Put back…
          </button>
        )}
      </header>
      <Remarks file={file} />
      {diff && <DiffLines sessionId={sessionId} path={path} diff={diff} firstLines={firstLines} />}
      {diff === undefined && <p className="hint">Reading the diff…</p>}
      {diff === '' && file.remarks.length === 0 && <p className="hint">No line has changed.</p>}
    </section>
  );
}

const DiffLines = memo(
  (props: { sessionId: string; path: string; diff: string; firstLines: number }): ReactNode => {
    const { sessionId, path, diff, firstLines } = props;
    const canWrite = useCanWrite();
    const [addedLines, setAddedLines] = useState(0);
    const lines = useMemo(() => parseDiff(diff), [diff]);
    const shown = useMemo(() => lines.slice(0, firstLines + addedLines), [lines, firstLines, addedLines]);
    const markup = useMemo(() => highlightDiff(shown, languageOfPath(path)), [shown, path]);
    const comments = useCell(commentsOf(sessionId)).filter((comment) => comment.path === path);
    const commentAt = (line: DiffLine): LineComment | undefined =>
      comments.find(
        (comment) =>
          comment.quote === line.text && commentKey(comment) === commentKey(commentOn(path, line, '')),
      );
    const digits = String(
      Math.max(...shown.map(({ oldLine, newLine }) => Math.max(oldLine, newLine))),
    ).length;
    const tabStop = shown.find(({ kind }) => kind in SIGNS);
    return (
      <div
        style={{ '--digits': digits } as CSSProperties}
        onKeyDown={(event) => moveFocus(event, 'button.numbers')}
      >
        {shown.map((line, index) => {
          const html = markup.get(line);
          return html ? (
            <Line
              key={index}
              {...{ sessionId, path, line, html, canWrite }}
              comment={commentAt(line)}
              isTabStop={line === tabStop}
            />
          ) : (
            <p key={index} className="diff-note">
              {showControls(line.text)}
            </p>
          );
        })}
        {lines.length > shown.length && (
          <button className="quiet more" onClick={() => setAddedLines(addedLines + MORE_LINES)}>
            More lines ({lines.length - shown.length} left)
          </button>
        )}
      </div>
    );
  },
);

interface LineProps {
  readonly sessionId: string;
  readonly path: string;
  readonly line: DiffLine;
  readonly html: Html;
  readonly comment: LineComment | undefined;
  readonly canWrite: boolean;
  readonly isTabStop: boolean;
}

const Line = memo(({ sessionId, path, line, html, comment, canWrite, isTabStop }: LineProps): ReactNode => {
  const { kind, oldLine, newLine } = line;
  const row = useRef<HTMLDivElement>(null);

  function openComment(): void {
    if (!comment) flushSync(() => putComment(sessionId, commentOn(path, line, '')));
    row.current?.nextElementSibling?.querySelector('textarea')?.focus();
  }

  const numbers = { className: 'numbers', 'data-old': oldLine || '', 'data-new': newLine || '' };
  return (
    <>
      <div
        ref={row}
        className="diff-line"
        data-kind={kind}
        data-open={canWrite}
        // A drag that selects text ends with a click too.
        onClick={({ detail }) => canWrite && (detail === 0 || getSelection()?.isCollapsed) && openComment()}
      >
        {canWrite ? (
          <button
            {...numbers}
            aria-label={`Comment on ${newLine ? `line ${newLine}` : `removed line ${oldLine}`}`}
            tabIndex={isTabStop ? 0 : -1}
            data-switch
            onMouseDown={() => getSelection()?.removeAllRanges()}
          />
        ) : (
          <span {...numbers} />
        )}
        <span className="sign">{SIGNS[kind]}</span>
        <CodeLine html={html} />
      </div>
      {comment && canWrite && (
        <CommentBox
          sessionId={sessionId}
          comment={comment}
          onLeave={() => row.current?.querySelector('button')?.focus()}
        />
      )}
    </>
  );
});
