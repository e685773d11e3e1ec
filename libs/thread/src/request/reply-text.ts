import type { AssistantMessage } from '@coppice/protocol';

/** What a reply says, without its reasoning and calls: exactly the text that was streamed. */
export function replyText(message: AssistantMessage): string {
  return message.parts.map(({ part }) => (part?.$case === 'text' ? part.text : '')).join('');
}
