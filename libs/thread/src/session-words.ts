// A session's settings, in the words that every client shows.
import type { Goal, Selection, Session, ToolSet } from '@coppice/protocol';
import { personAndHost } from './people';
import { costText, plural } from './words';

export function selectionText(selection: Selection | undefined): string {
  return `Model: ${modelText(selection)}. Tools: ${toolsText(selection?.tools)}.${selection?.planning ? ' Plan mode.' : ''}`;
}

/** A session in a few sentences. */
export function sessionText(session: Session): string {
  const { id, cwd, selection, counts, usage } = session;
  const whose = personAndHost(session);
  const history = [plural(counts?.userMessages ?? 0, 'message'), plural(counts?.toolCalls ?? 0, 'tool call')];
  if (usage?.costUsd) history.push(costText(usage));
  return `Session ${id}, ${whose && `of ${whose}, `}in ${cwd}. ${selectionText(selection)} So far: ${history.join(', ')}.`;
}

export function modelText(selection: Partial<Selection> | undefined): string {
  return [selection?.model || 'the default', selection?.effort].filter(Boolean).join(':');
}

export function toolsText(tools: ToolSet | undefined): string {
  return tools ? tools.names.join(', ') || 'none' : 'all';
}

export function goalText(goal: Goal | undefined): string {
  return goal ? `${goal.paused ? 'Paused' : 'Active'}: ${goal.text}` : 'No goal.';
}
