import type { FakeMessage, FakeRequest } from './fake-request';

/** Why a real provider would refuse this conversation, if it would. */
export function findFault({ instructions, messages }: FakeRequest): string | undefined {
  if (!isWellFormed(instructions)) return 'the system prompt holds ill-formed text';
  if (messages[0]?.role !== 'user') return 'the first message must be from the user';
  const usedIds = new Set<string>();
  const unanswered = new Set<string>();
  for (const [index, message] of messages.entries()) {
    const fault = contentFault(message);
    if (fault) return `message ${index} ${fault}`;
    if (message.role === 'tool') {
      if (!unanswered.delete(message.callId ?? '')) return `message ${index} is a result without a call`;
    } else if (unanswered.size > 0) {
      break;
    }
    for (const { id } of message.toolCalls ?? []) {
      if (usedIds.has(id)) return `the call id ${id} is used twice`;
      usedIds.add(id);
      unanswered.add(id);
    }
  }
  if (unanswered.size > 0) return `these calls have no result: ${[...unanswered].join(', ')}`;
  return messages.at(-1)?.role === 'assistant'
    ? 'the last message must be from the user or a tool'
    : undefined;
}

function contentFault({ text, reasoning = '', toolCalls = [], images }: FakeMessage): string | undefined {
  if (text.trim() === '' && toolCalls.length === 0 && !images) return 'is empty';
  if (!isWellFormed(text) || !isWellFormed(reasoning)) return 'holds ill-formed text';
  const badCall = toolCalls.find((call) => !/^[\w-]{1,40}$/.test(call.id) || !isJsonObject(call.arguments));
  return badCall && `has a call with a bad id, or arguments that aren't a JSON object: ${badCall.id}`;
}

function isWellFormed(text: string): boolean {
  return text.isWellFormed() && !text.includes('\0');
}

function isJsonObject(text: string): boolean {
  try {
    JSON.parse(text);
    return text.trimStart().startsWith('{');
  } catch {
    return false;
  }
}
