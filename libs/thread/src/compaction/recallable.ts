import type { EntryBody } from '@coppice/protocol';
import { roleOf } from '../entry-kinds';
import { replyText } from '../request';
import { toolCallsOf } from '../session-events';

const RECALL = 'recall';

/** What the model was once shown. Earlier summaries and recalls only repeat that, and would crowd it out. */
export function isRecallable(body: EntryBody | undefined): boolean {
  const kind = body?.kind;
  if (kind?.$case === 'note') return !kind.note.outsideContext;
  if (kind?.$case === 'toolResult') return kind.toolResult.toolName !== RECALL;
  if (kind?.$case !== 'assistantMessage') return roleOf(body) === 'message';
  const reply = kind.assistantMessage;
  return replyText(reply).trim() !== '' || toolCallsOf(reply).some(({ name }) => name !== RECALL);
}
