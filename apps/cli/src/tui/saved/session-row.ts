import { basename } from 'node:path';
import { type Session, SessionStatus, type Snippet } from '@coppice/protocol';
import { oneLine } from '@coppice/thread';
import { highlight } from '../../render/snippet';
import { age, plural, shortId } from '../../render/words';
import { type Line, type Span, styled } from '../../screen/screen';
import type { Row } from '../picker/frame';
import type { FoundSession } from './find-sessions';

export function titleOf({ title }: Session): string {
  return oneLine(title, 200) || '(no title)';
}

export function sessionRow(session: Session, { showsDirectory = false, isOpen = false } = {}): Row {
  const { updatedAt, cwd, parentId } = session;
  const aside = [
    // A fork has its source's title.
    parentId && 'fork',
    isOpen ? 'open now' : updatedAt && age(updatedAt, new Date()),
    showsDirectory && basename(cwd),
  ];
  return { text: [...statusOf(session), titleOf(session)], aside: aside.filter(Boolean).join(' · ') };
}

export function sessionDetails({ session: { id, parentId, counts, cwd }, snippet }: FoundSession): Line[] {
  const messages = plural(counts?.userMessages ?? 0, 'message');
  const facts = [shortId(id), parentId && `fork of ${shortId(parentId)}`, messages, cwd].filter(Boolean);
  return [styled('dim', facts.join(' · ')), ...(snippet ? [fromFirstMatch(snippet)] : [])];
}

/** A narrow screen would otherwise cut the line before its match. */
function fromFirstMatch(snippet: Snippet): Span[] {
  const [, ...rest] = highlight(snippet);
  const before = snippet.text.slice(0, snippet.matches[0]?.start);
  return [before.replace(/^.+(.{20})$/su, '…$1'), ...rest];
}

function statusOf({ status, pendingInputs, lastRunFailed }: Session): Span[] {
  if (status === SessionStatus.RUNNING) return [styled('green', '(running) ')];
  if (status === SessionStatus.SUSPENDED) return [styled('yellow', '(needs you) ')];
  if (lastRunFailed) return [styled('red', '(failed) ')];
  return pendingInputs > 0 ? [styled('yellow', `(${pendingInputs} waiting) `)] : [];
}
