import { LIMITS, type McpServer, McpServers } from '@coppice/protocol';
import { invalid, overLimit, quote } from './invalid';
import { checkName } from './names';

const MAX_BYTES = 256 * 1024;

/** No message repeats a value, since any may be a secret. */
export function checkMcpServers(servers: McpServer[]): void {
  if (servers.length > LIMITS.mcpServers || McpServers.encode({ servers }).finish().length > MAX_BYTES)
    throw overLimit(
      `A session can be given up to ${LIMITS.mcpServers} MCP servers, of ${MAX_BYTES / 1024} KB in all.`,
    );
  for (const server of servers) {
    if (!checkName("An MCP server's name", server.name)) throw invalid('Each MCP server needs a name.');
    const trouble =
      servers.find(({ name }) => name === server.name) === server ? troubleOf(server) : 'is given twice';
    if (trouble) throw invalid(`The MCP server ${quote(server.name)} ${trouble}.`);
  }
}

function troubleOf({ transport }: McpServer): string | undefined {
  if (!transport) return 'needs one of stdio, http and sse';
  if (transport.$case === 'stdio') return transport.stdio.command.trim() ? undefined : 'needs a command';
  const { url } = transport.$case === 'http' ? transport.http : transport.sse;
  return /^https?:\/\//i.test(url) && URL.canParse(url) ? undefined : 'needs an http or https URL';
}
