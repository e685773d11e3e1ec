import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const TICK_MS = 200;

export interface TickingModel {
  readonly baseUrl: string;
  /** Resolves once so many replies are open, and then has each send so many deltas, 5 a second. */
  play(replies: number, ticks: number): Promise<void>;
  stop(): void;
}

/** An OpenAI-compatible provider whose every delta is a line with the time at which it was sent. */
export async function startTickingModel(): Promise<TickingModel> {
  const waiting: ServerResponse[] = [];
  const server = createServer((request, response) => {
    request.resume();
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    waiting.push(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    async play(replies, ticks) {
      while (waiting.length < replies) await once(server, 'request');
      const responses = waiting.splice(0);
      await Promise.all(
        responses.map((response, index) => tick(response, ticks, (index / replies) * TICK_MS)),
      );
    },
    stop: () => server.close().closeAllConnections(),
  };
}

async function tick(response: ServerResponse, ticks: number, offsetMs: number): Promise<void> {
  const event = (choice: object): string =>
    `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`;
  const firstAt = performance.now() + offsetMs;
  for (let count = 0; count < ticks; count++) {
    await sleep(Math.max(0, firstAt + count * TICK_MS - performance.now()));
    response.write(event({ delta: { content: `${performance.now()}\n` } }));
  }
  // A reply that ended at once would be committed while the others still stream, which is other work.
  await sleep(TICK_MS * 5);
  response.end(`${event({ delta: {}, finish_reason: 'stop' })}data: [DONE]\n\n`);
}
