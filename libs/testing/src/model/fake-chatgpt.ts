import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { originOf, stopServer } from '../loopback-server';
import { makeTempDir } from '../servers';

const CONFIG_PATH = '/backend-api/wham/predictions/config';
const RESPONSES_PATH = '/backend-api/codex/responses';
const USUAL_CONFIG = {
  is_enabled: true,
  prompt: 'Guess the next message.',
  prompt_version: '5',
  prediction_reasoning_effort: 'high',
  unsupported_models: ['gpt-5.5'],
  sample_rate: 0,
};

interface Received {
  readonly headers: IncomingHttpHeaders;
  readonly body?: unknown;
}

/** ChatGPT's prediction service on loopback, as other clients of it describe it. */
export class FakeChatGpt {
  readonly configRequests: Received[] = [];
  readonly turns: Received[] = [];
  /** By account: changes to the usual config, or a status to answer with. */
  readonly configs = new Map<unknown, object | number>();
  readonly #server = createServer((request, response) => void this.#answer(request, response));

  get origin(): string {
    return originOf(this.#server);
  }

  async start(): Promise<void> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
  }

  reset(): void {
    this.configRequests.length = this.turns.length = 0;
  }

  stop(): Promise<void> {
    return stopServer(this.#server);
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url, headers } = request;
    if (method === 'GET' && url === CONFIG_PATH) {
      this.configRequests.push({ headers });
      const config = this.configs.get(headers['chatgpt-account-id']) ?? {};
      if (typeof config === 'number') response.writeHead(config, { location: CONFIG_PATH }).end();
      else response.end(JSON.stringify({ ...USUAL_CONFIG, ...config }));
    } else if (method === 'POST' && url === RESPONSES_PATH) {
      this.turns.push({ headers, body: JSON.parse(await readText(request)) });
      response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .end(replyOf('{"suggestion":', '"ship it"}'));
    } else response.writeHead(404).end();
  }
}

function replyOf(...deltas: string[]): string {
  const item = { type: 'message', id: 'msg_1' };
  return [
    { type: 'response.created', response: { id: 'resp_1', created_at: 1, model: 'any' } },
    { type: 'response.output_item.added', output_index: 0, item },
    ...deltas.map((delta) => ({
      type: 'response.output_text.delta',
      item_id: item.id,
      output_index: 0,
      delta,
    })),
    {
      type: 'response.output_item.done',
      output_index: 0,
      item: { ...item, content: [{ type: 'output_text', text: deltas.join('') }] },
    },
    { type: 'response.completed', response: { usage: { input_tokens: 100, output_tokens: 10 } } },
  ]
    .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
    .join('');
}

export function madeUpCodexToken(accountId: string, plan = 'pro', expiresInSeconds = 3600): string {
  const claims = {
    exp: Math.floor(Date.now() / 1000) + expiresInSeconds,
    'https://api.openai.com/auth': { chatgpt_plan_type: plan, chatgpt_account_id: accountId },
  };
  return `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.made-up`;
}

/** Writes an auth.json as Codex does, and returns its path. */
export function writeCodexAuth(token: string, path = join(makeTempDir(), 'auth.json')): string {
  const tokens = { id_token: 'made-up-id', access_token: token, refresh_token: 'made-up-refresh' };
  writeFileSync(path, JSON.stringify({ OPENAI_API_KEY: null, tokens }));
  return path;
}
