import { showControls } from '@coppice/markup';
import type { Session } from '@coppice/protocol';
import { commentPlace, commentsMessage, type LineComment } from '@coppice/thread';
import { plural } from '@coppice/thread/words';
import { ArrowUp, Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { HAS_KEYS, MessageField } from '../composer/message-field';
import { sendMessage } from '../composer/outbox';
import { type Cell, useCell } from '../state/cell';
import { unsent } from '../state/stored';
import { IconButton } from '../ui/buttons';
import { Fold } from '../ui/fold';

const NO_COMMENTS: readonly LineComment[] = [];

/** Each key is stored as it is typed, so a comment has no step that saves it. */
export function commentsOf(sessionId: string): Cell<readonly LineComment[]> {
  return unsent('comments', sessionId, NO_COMMENTS);
}

/** It has the line's text, so a comment never shows on another line that has taken the number. */
export function commentKey({ path, side, line, quote }: LineComment): string {
  return JSON.stringify([path, side, line, quote]);
}

const isWritten = ({ text }: LineComment): boolean => text.trim() !== '';

/** A comment that was opened elsewhere and left blank goes. */
export function putComment(sessionId: string, comment: LineComment): void {
  const cell = commentsOf(sessionId);
  const key = commentKey(comment);
  cell.set([...cell.get().filter((other) => isWritten(other) && commentKey(other) !== key), comment]);
}

function removeComment(sessionId: string, comment: LineComment): void {
  const cell = commentsOf(sessionId);
  const rest = cell.get().filter((other) => commentKey(other) !== commentKey(comment));
  cell.set(rest.length > 0 ? rest : NO_COMMENTS);
}

interface CommentBoxProps {
  readonly sessionId: string;
  readonly comment: LineComment;
  /** Gives the focus back to the line. */
  readonly onLeave: () => void;
}

export function CommentBox({ sessionId, comment, onLeave }: CommentBoxProps): ReactNode {
  const place = showControls(commentPlace(comment));
  function leave(keeps: boolean): void {
    onLeave();
    if (!keeps) removeComment(sessionId, comment);
  }
  return (
    <form
      className="comment"
      onSubmit={(event) => {
        event.preventDefault();
        leave(isWritten(comment));
      }}
    >
      <MessageField
        aria-label={`Comment on ${place}`}
        placeholder={`What should change here?${HAS_KEYS ? ' Enter ends the comment.' : ''}`}
        value={comment.text}
        onChange={({ target }) => putComment(sessionId, { ...comment, text: target.value })}
        onKeyDown={({ key, nativeEvent }) =>
          key === 'Escape' && !nativeEvent.isComposing && leave(isWritten(comment))
        }
      />
      <IconButton label="Delete the comment" icon={Trash2} onClick={() => leave(false)} />
    </form>
  );
}

/** It lists them all, also those whose lines are in another turn, or have changed since. */
export function CommentsBar({ session }: { session: Session }): ReactNode {
  const cell = commentsOf(session.id);
  const comments = useCell(cell).filter(isWritten);
  if (comments.length === 0) return null;

  function send(): void {
    // The outbox keeps it from here on, through an outage or a reload.
    sendMessage(session, { text: commentsMessage(comments), attachments: [] }, { isVerbatim: true });
    cell.set(NO_COMMENTS);
    navigate(`/sessions/${session.id}`);
  }

  return (
    <section className="choices comments" aria-label="Comments">
      <Fold summary={plural(comments.length, 'unsent comment')}>
        <ul className="comment-list">
          {comments.map((comment) => (
            <li key={commentKey(comment)}>
              <code className="clipped">{showControls(commentPlace(comment))}</code>
              <span className="clipped">{showControls(comment.text)}</span>
              <IconButton
                label="Delete the comment"
                icon={Trash2}
                onClick={() => removeComment(session.id, comment)}
              />
            </li>
          ))}
        </ul>
      </Fold>
      <button className="primary" onClick={send}>
        <ArrowUp /> Send to the agent
      </button>
    </section>
  );
}
