import { randomBytes } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { sendJson } from '../loopback-server';

export interface FakeToolCall {
  readonly name: string;
  /** A string is sent as it is, so it needn't be JSON. */
  readonly arguments: object | string;
  readonly id?: string;
}

export interface FakeFailure {
  readonly status: number;
  readonly retryAfterSeconds?: number;
  readonly message?: string;
  /** OpenAI's error code, such as `insufficient_quota`. */
  readonly code?: string;
}

/** Streamed in this order: reasoning, text, calls. A list is sent piece by piece. */
export interface FakeReply {
  readonly reasoning?: string | readonly string[];
  readonly text?: string | readonly string[];
  readonly toolCalls?: readonly FakeToolCall[];
  /** `inputTokens` includes `cachedTokens`. */
  readonly usage?: { inputTokens: number; outputTokens: number; cachedTokens?: number };
  /** `length`: cut at the output limit. `drop`: the connection breaks. `early`: the stream ends with no finish. */
  readonly end?: 'length' | 'drop' | 'early';
  /** Sent instead of all the above. */
  readonly failure?: FakeFailure;
}

/** A string stands for a reply of that text. */
export type Scripted = FakeReply | string;

const DEFAULT_USAGE = { inputTokens: 100, outputTokens: 10 };

export const toReply = (scripted: Scripted): FakeReply =>
  typeof scripted === 'string' ? { text: scripted } : scripted;

const event = (data: object): string => `data: ${JSON.stringify(data)}\n\n`;
const delta = (content: object): string => event({ choices: [{ index: 0, delta: content }] });

export function sendFailure(response: ServerResponse, failure: FakeFailure): void {
  const { status, retryAfterSeconds, message = `Scripted failure ${status}`, code } = failure;
  const body = { error: { message, code } };
  if (response.headersSent) return void response.end(event(body));
  if (retryAfterSeconds !== undefined) response.setHeader('retry-after', retryAfterSeconds);
  sendJson(response, status, body);
}

/** Sends the start of a reply, and resolves once it is on its way. */
export function sendOpening(response: ServerResponse, reply: FakeReply): Promise<void> {
  return new Promise((resolve) => stream(response).write(content(reply), () => resolve()));
}

export async function sendReply(response: ServerResponse, reply: FakeReply): Promise<void> {
  if (reply.failure) return sendFailure(response, reply.failure);
  if (reply.end === 'drop') {
    await sendOpening(response, reply);
    response.destroy();
  } else {
    stream(response).end(content(reply) + (reply.end === 'early' ? '' : ending(reply)));
  }
}

function stream(response: ServerResponse): ServerResponse {
  return response.headersSent ? response : response.writeHead(200, { 'content-type': 'text/event-stream' });
}

function content({ reasoning = [], text = [], toolCalls = [] }: FakeReply): string {
  return [
    delta({ role: 'assistant' }),
    ...[reasoning].flat().map((piece) => delta({ reasoning_content: piece })),
    ...[text].flat().map((piece) => delta({ content: piece })),
    ...toolCalls.map(({ id = `call_${randomBytes(8).toString('hex')}`, name, arguments: given }, index) => {
      const call = { name, arguments: typeof given === 'string' ? given : JSON.stringify(given) };
      return delta({ tool_calls: [{ index, id, type: 'function', function: call }] });
    }),
  ].join('');
}

function ending({ end, toolCalls, usage = DEFAULT_USAGE }: FakeReply): string {
  const last = event({
    choices: [{ index: 0, delta: {}, finish_reason: end ?? (toolCalls?.length ? 'tool_calls' : 'stop') }],
    usage: {
      prompt_tokens: usage.inputTokens,
      completion_tokens: usage.outputTokens,
      prompt_tokens_details: { cached_tokens: usage.cachedTokens ?? 0 },
    },
  });
  return `${last}data: [DONE]\n\n`;
}
