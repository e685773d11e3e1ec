import { type McpTool, ToolStatus } from '@coppice/protocol';
import { coerceToSchema, parseObject } from '@coppice/tools';
import type { Outcome, Tool, ToolIo } from '../tool';
import type { McpConnections } from './connections';
import { givenSecrets } from './launch';
import { presentResult } from './present-result';

const STOPPED: Outcome = {
  status: ToolStatus.STOPPED,
  text: 'The call was stopped. The server may have carried it out all the same.',
};

/** An MCP server's tool as one of ours. */
export function remoteTool(tool: McpTool, connections: McpConnections): Tool {
  const { name, server, remoteName } = tool;
  const parameters = JSON.parse(tool.parameters) as { type: 'object' };
  return {
    async plan(argumentsJson, { sessionId, mcp }) {
      const args = coerceToSchema(parseObject(argumentsJson), parameters) as object;
      const launch = await mcp.launchOf(server);
      if (!launch.offers(remoteName)) throw new Error(`The user has turned the tool ${name} off.`);
      return {
        access: { kind: 'remote', server, text: JSON.stringify(args, undefined, 2) },
        // Even one that calls itself read-only: never running it twice costs little, and the server may be wrong.
        mayChangeSomething: true,
        async run(callIo) {
          const masker = callIo.masker.with(givenSecrets(launch, 'output'));
          const io: ToolIo = { ...callIo, masker, onOutput: (text) => callIo.onOutput(masker.mask(text)) };
          try {
            const result = await connections.use(
              { sessionId, launch, purpose: 'call' },
              io.signal,
              (connection) => connection.call({ name: remoteName, inputSchema: parameters }, args, io),
            );
            return await presentResult(result, io);
          } catch (error) {
            if (io.signal.aborted) return STOPPED;
            throw error;
          }
        },
      };
    },
  };
}
