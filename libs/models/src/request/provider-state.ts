import { parseJson } from '@coppice/thread';
import { z } from 'zod';
import type { WireApi } from '../providers/endpoint';

/** What an API needs to take a part of its reply back. It is stored with the part, as JSON. */
const stateSchema = z.object({
  api: z.string(),
  /** In pi-ai's form for that API. */
  signature: z.string().optional(),
  /** The signature is all that there is of this reasoning. */
  redacted: z.boolean().optional(),
  /** The Responses API's id for a call's item, beside the id of the call. */
  itemId: z.string().optional(),
});

export type ProviderState = z.output<typeof stateSchema>;

/** Version 0.1 stored a part's state under the name of the API's maker. */
const byMakerSchema = z.object({
  anthropic: z.object({ signature: z.string().nullish(), redactedData: z.string().nullish() }).optional(),
  google: z.object({ thoughtSignature: z.string().nullish() }).optional(),
  openai: z
    .object({
      itemId: z.string(),
      reasoningEncryptedContent: z.string().nullish(),
      phase: z.string().nullish(),
    })
    .optional(),
});

interface StoredPart {
  readonly type: 'text' | 'reasoning' | 'call';
  readonly text?: string;
  readonly providerState?: Uint8Array;
}

export function encodeProviderState(state: ProviderState | undefined): Uint8Array {
  return new TextEncoder().encode(state ? JSON.stringify(state) : '');
}

/** State that can't be read, or is another API's, is left out: no stored record may block a request. */
export function decodeProviderState(part: StoredPart, api: WireApi): ProviderState | undefined {
  if (!part.providerState) return undefined;
  const stored = parseJson(new TextDecoder().decode(part.providerState));
  const state = stateSchema.safeParse(stored).data;
  if (state) return state.api === api ? state : undefined;
  const byMaker = byMakerSchema.safeParse(stored).data;
  const converted = byMaker && convertByMaker(byMaker, part, api);
  return converted && { api, ...converted };
}

function convertByMaker(
  { anthropic, google, openai }: z.output<typeof byMakerSchema>,
  { type, text }: StoredPart,
  api: WireApi,
): Omit<ProviderState, 'api'> | undefined {
  if (anthropic && api === 'anthropic-messages') {
    const signature = anthropic.redactedData ?? anthropic.signature;
    return signature ? { signature, redacted: Boolean(anthropic.redactedData) } : undefined;
  }
  if (
    google?.thoughtSignature &&
    (api === 'google-generative-ai' || (api === 'openai-completions' && type === 'call'))
  )
    return { signature: google.thoughtSignature };
  if (!openai || api !== 'openai-responses') return undefined;
  const { itemId: id, reasoningEncryptedContent, phase } = openai;
  if (type === 'call') return { itemId: id };
  if (type === 'text') return { signature: JSON.stringify({ v: 1, id, phase }) };
  const summary = text ? [{ type: 'summary_text', text }] : [];
  return { signature: JSON.stringify({ type, id, summary, encrypted_content: reasoningEncryptedContent }) };
}
