import type { Session } from '@coppice/protocol';
import { UsageError } from '../../failure';
import type { TuiContext } from '../context';

/** For a command that would otherwise store an empty session, only to act on nothing. */
export function storedSession({ current }: TuiContext): Session {
  if (!current.session)
    throw new UsageError('This session has no history yet. Send a prompt, or /resume another.');
  return current.session;
}
