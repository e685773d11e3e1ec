import { parseJson, type RequestPart } from '@coppice/thread';
import type { AssistantMessage, JsonObject } from '@earendil-works/pi-ai';
import { z } from 'zod';
import type { WireApi } from '../providers/endpoint';
import { decodeProviderState, type ProviderState } from './provider-state';

type Block = AssistantMessage['content'][number];
type StatedPart = RequestPart & { readonly state?: ProviderState };

export interface ReplayTarget {
  readonly api: WireApi;
  /** Whether reasoning that was stored with no state goes back as `reasoning_content`. */
  readonly takesPlainReasoning: boolean;
}

const reasoningItem = z.looseObject({
  type: z.literal('reasoning'),
  id: z.string(),
  summary: z.array(z.unknown()).default([]),
  content: z.array(z.unknown()).nullish(),
  encrypted_content: z.string().nullish(),
});

/** A stored reply, as its API takes it back. `position` tells it from the other replies of the request. */
export function replayReply(parts: readonly RequestPart[], target: ReplayTarget, position: number): Block[] {
  const stated = parts.map((part) => ({ ...part, state: decodeProviderState(part, target.api) }));
  const replayed = target.api.endsWith('-responses') ? forResponses(stated, position) : stated;
  return replayed.flatMap((part) => toBlock(part, target) ?? []);
}

function toBlock(part: StatedPart, { api, takesPlainReasoning }: ReplayTarget): Block | undefined {
  const { signature, redacted, itemId } = part.state ?? {};
  switch (part.type) {
    case 'text':
      return { type: 'text', text: part.text, textSignature: signature };
    case 'call': {
      const id = itemId ? `${part.id}|${itemId}` : part.id;
      return {
        type: 'toolCall',
        id,
        name: part.name,
        arguments: part.input as JsonObject,
        thoughtSignature: signature,
      };
    }
    case 'reasoning':
      if (part.state)
        return { type: 'thinking', thinking: part.text, thinkingSignature: signature, redacted };
      return api === 'openai-completions' && takesPlainReasoning
        ? { type: 'thinking', thinking: part.text, thinkingSignature: 'reasoning_content' }
        : undefined;
  }
}

/**
 * The provider stores nothing, so it refuses a reasoning item that comes without its content, and any item whose
 * reasoning is missing. Such a reply goes back as plain text and calls.
 */
function forResponses(parts: readonly StatedPart[], position: number): StatedPart[] {
  const items = new Map<string, z.output<typeof reasoningItem>>();
  const ids = parts.map(({ type, state }) => {
    const item = type === 'reasoning' && reasoningItem.safeParse(parseJson(state?.signature ?? '')).data;
    if (!item) return undefined;
    // Version 0.1 stored each paragraph of an item's summary as a part of its own.
    const earlier = items.get(item.id);
    const encrypted_content = item.encrypted_content ?? earlier?.encrypted_content;
    items.set(item.id, {
      ...item,
      summary: [...(earlier?.summary ?? []), ...item.summary],
      encrypted_content,
    });
    return item.id;
  });
  const isWhole =
    parts.every(({ type }, index) => type !== 'reasoning' || ids[index] !== undefined) &&
    [...items.values()].every((item) => item.encrypted_content || item.content?.length);

  return parts.flatMap((part, index): StatedPart[] => {
    const state = isWhole ? part.state : undefined;
    const signed = (signature: string): StatedPart[] => [{ ...part, state: { api: '', signature } }];
    if (part.type === 'call') return [{ ...part, state }];
    if (part.type === 'text') return signed(state?.signature ?? `msg_${position}_${index}`);
    const id = ids[index];
    return isWhole && id && ids.indexOf(id) === index ? signed(JSON.stringify(items.get(id))) : [];
  });
}
