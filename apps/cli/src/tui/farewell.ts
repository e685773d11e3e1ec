import type { Session } from '@coppice/protocol';
import { commandLine } from '../render/command-line';
import { plural } from '../render/words';
import { type Line, styled } from '../screen/screen';
import type { Draft } from './composer/draft';

/** What is printed on leaving: the unsent text, what goes on without the terminal, and the way back. */
export function farewell(session: Session | undefined, unsent: readonly Draft[]): Line[] {
  const texts = unsent.flatMap(({ text, attachments }) =>
    [text || [], attachments.map(({ name }) => `[${name}]`)].flat(),
  );
  const lines: Line[] = texts.length > 0 ? [styled('yellow', 'Not sent:'), ...texts, ''] : [];
  if (!session || session.deleted) return lines;
  return [...lines, ...unfinished(session), [styled('dim', 'To resume: '), `coppice --resume ${session.id}`]];
}

function unfinished({ id, profile, activeRun, pendingInputs }: Session): Line[] {
  if (activeRun?.question) return [styled('yellow', 'The session waits for your answer.')];
  if (activeRun) {
    const abort = commandLine(profile, 'session', 'abort', id);
    return [styled('yellow', 'Work is still running.'), [styled('dim', 'To stop it: '), abort]];
  }
  return pendingInputs > 0
    ? [styled('yellow', `${plural(pendingInputs, 'message is', 'messages are')} held.`)]
    : [];
}
