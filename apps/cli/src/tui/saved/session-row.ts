import { basename } from 'node:path';
import { type Session, SessionStatus } from '@coppice/protocol';
import { oneLine } from '@coppice/thread';
import { highlight } from '../../render/snippet';
import { age, plural, shortId } from '../../render/words';
import { type Span, styled } from '../../screen/screen';
import type { Row } from '../picker/frame';
import type { FoundSession } from './find-sessions';

export function titleOf({ title }: Session): string {
  return oneLine(title, 200) || '(no title)';
}

export function sessionRow(
  { session, snippet }: FoundSession,
  { showsDirectory = false, isOpen = false } = {},
): Row {
  const { updatedAt, cwd } = session;
  const title = snippet ? [`${oneLine(titleOf(session), 20)}: `, ...highlight(snippet)] : [titleOf(session)];
  const aside = [
    isOpen ? 'open now' : updatedAt && age(updatedAt, new Date()),
    showsDirectory && basename(cwd),
  ];
  return { text: [...statusOf(session), ...title], aside: aside.filter(Boolean).join(' · ') };
}

export function sessionNote({ id, parentId, counts, cwd }: Session): string {
  const messages = plural(counts?.userMessages ?? 0, 'message');
  return [shortId(id), parentId && `fork of ${shortId(parentId)}`, messages, cwd].filter(Boolean).join(' · ');
}

function statusOf({ status, pendingInputs }: Session): Span[] {
  if (status === SessionStatus.RUNNING) return [styled('green', '(running) ')];
  if (status === SessionStatus.SUSPENDED) return [styled('yellow', '(needs you) ')];
  return pendingInputs > 0 ? [styled('yellow', `(${pendingInputs} waiting) `)] : [];
}
