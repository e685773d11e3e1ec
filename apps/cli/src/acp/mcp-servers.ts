import type * as acp from '@agentclientprotocol/sdk';
import type { McpServer } from '@coppice/protocol';

export function mcpServerOf(server: acp.McpServer): McpServer {
  const { name } = server;
  if ('command' in server) {
    const stdio = { command: server.command, args: server.args, env: byName(server.env) };
    return { name, transport: { $case: 'stdio', stdio } };
  }
  const endpoint = { url: server.url, headers: byName(server.headers) };
  return {
    name,
    transport: server.type === 'sse' ? { $case: 'sse', sse: endpoint } : { $case: 'http', http: endpoint },
  };
}

function byName(pairs: readonly { name: string; value: string }[]): Record<string, string> {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
}
