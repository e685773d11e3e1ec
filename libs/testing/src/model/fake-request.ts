import type { IncomingHttpHeaders } from 'node:http';

interface WireMessage {
  role: string;
  content?: string | { type: string; text?: string; image_url?: { url: string } }[] | null;
  reasoning_content?: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

/** A request as OpenAI's chat completions API spells it. */
export interface WireRequest {
  model: string;
  messages: WireMessage[];
  tools?: { function: { name: string } }[];
  reasoning_effort?: string;
}

export interface FakeMessage {
  readonly role: string;
  readonly text: string;
  /** The rest are set only where the message has them, so that a test can compare whole messages. */
  readonly reasoning?: string;
  readonly toolCalls?: { id: string; name: string; arguments: string }[];
  readonly callId?: string;
  /** Data URLs. */
  readonly images?: string[];
}

export interface FakeRequest {
  readonly model: string;
  readonly effort: string | undefined;
  readonly instructions: string;
  /** All but the system prompt. */
  readonly messages: FakeMessage[];
  /** The text of the latest user message. */
  readonly prompt: string;
  readonly toolNames: string[];
  readonly headers: IncomingHttpHeaders;
  readonly body: WireRequest;
}

export function readRequest(body: WireRequest, headers: IncomingHttpHeaders): FakeRequest {
  const all = body.messages.map(readMessage);
  return {
    model: body.model,
    effort: body.reasoning_effort,
    instructions: all.find(({ role }) => role === 'system')?.text ?? '',
    messages: all.filter(({ role }) => role !== 'system'),
    prompt: all.findLast(({ role }) => role === 'user')?.text ?? '',
    toolNames: body.tools?.map((tool) => tool.function.name) ?? [],
    headers,
    body,
  };
}

function readMessage({
  role,
  content,
  reasoning_content,
  tool_calls,
  tool_call_id,
}: WireMessage): FakeMessage {
  const parts = Array.isArray(content) ? content : [{ type: 'text', text: content ?? '' }];
  const images = parts.flatMap((part) => part.image_url?.url ?? []);
  return {
    role,
    text: parts.flatMap((part) => part.text ?? []).join('\n'),
    ...(reasoning_content && { reasoning: reasoning_content }),
    ...(tool_calls?.length && { toolCalls: tool_calls.map((call) => ({ id: call.id, ...call.function })) }),
    ...(tool_call_id !== undefined && { callId: tool_call_id }),
    ...(images.length > 0 && { images }),
  };
}
