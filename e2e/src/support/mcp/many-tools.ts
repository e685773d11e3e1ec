import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

interface Message {
  readonly id?: number;
  readonly method: string;
  readonly params?: { readonly name?: string };
}

interface RunningServer {
  readonly url: string;
  close(): Promise<unknown>;
}

export function serveManyTools(count: number): Promise<RunningServer> {
  const tools = Array.from({ length: count }, (_, index) => ({
    name: `archive_${index}`,
    description: `Archive a record of the kind ${index}. It stays searchable, and can be brought back for thirty days.`,
    inputSchema: { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] },
  }));
  return serveResults(
    { tools: {} },
    ({ method, params }) =>
      ({
        'tools/list': { tools },
        'tools/call': { content: [{ type: 'text', text: `Called ${params?.name}` }] },
      })[method],
  );
}

/** An MCP server over Streamable HTTP, of revision 2025-06-18. */
export async function serveResults(
  capabilities: object,
  resultOf: (message: Message) => object | undefined,
): Promise<RunningServer> {
  const greeting = {
    protocolVersion: '2025-06-18',
    capabilities,
    serverInfo: { name: 'many', version: '1' },
  };
  const server = createServer((request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    void json(request).then((body) => {
      const { id, method } = body as Message;
      if (id === undefined) return response.writeHead(202).end();
      const result = method === 'initialize' ? greeting : resultOf(body as Message);
      const answer = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
      response.writeHead(200, { 'content-type': 'application/json' });
      return response.end(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`,
    close() {
      server.closeAllConnections();
      return once(server.close(), 'close');
    },
  };
}
