import type {
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ToolResultPart,
} from '@ai-sdk/provider';
import { type RequestMessage, type RequestPart, type RequestResult, wellFormed } from '@coppice/thread';
import type { AttachmentParts, UserPart } from './attachments/attachment-parts';
import { decodeProviderState } from './provider-state';

type AssistantPart = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'][number];

export async function buildPrompt(
  instructions: string,
  messages: readonly RequestMessage[],
  attachments: AttachmentParts,
): Promise<LanguageModelV3Prompt> {
  const newestFirst: LanguageModelV3Prompt[] = [];
  // From the end, so that where images don't all fit, the oldest are left out.
  for (const message of messages.toReversed()) newestFirst.push(await convert(message, attachments));
  if (instructions.trim() !== '') newestFirst.push([{ role: 'system', content: wellFormed(instructions) }]);
  return newestFirst.reverse().flat();
}

async function convert(
  message: RequestMessage,
  attachments: AttachmentParts,
): Promise<LanguageModelV3Prompt> {
  switch (message.role) {
    case 'user': {
      const text: UserPart[] = message.text.trim() === '' ? [] : [{ type: 'text', text: message.text }];
      return [{ role: 'user', content: [...(await attachments.add(message.attachments)), ...text] }];
    }
    case 'assistant':
      return [{ role: 'assistant', content: message.parts.map(convertPart) }];
    case 'tool': {
      const results: LanguageModelV3Message = { role: 'tool', content: message.results.map(convertResult) };
      const images = await attachments.add(message.results.flatMap((result) => result.images));
      if (images.length === 0) return [results];
      // Not every API takes an image inside a result, but all take one right after it.
      const heading = '[Not from the user: the images in the tool results above.]';
      return [results, { role: 'user', content: [{ type: 'text', text: heading }, ...images] }];
    }
  }
}

function convertPart(part: RequestPart): AssistantPart {
  const providerOptions = decodeProviderState(part.providerState);
  return part.type === 'call'
    ? { type: 'tool-call', toolCallId: part.id, toolName: part.name, input: part.input, providerOptions }
    : { type: part.type, text: part.text, providerOptions };
}

function convertResult({ callId, toolName, text, isError }: RequestResult): LanguageModelV3ToolResultPart {
  const output = { type: isError ? 'error-text' : 'text', value: text } as const;
  return { type: 'tool-result', toolCallId: callId, toolName, output };
}
