import { describeError, isReplacedBuild, type McpTool } from '@coppice/protocol';
import { oneLine } from '@coppice/thread';
import { clip, Masker, nameMcpTool } from '@coppice/tools';
import type { Tool } from '@modelcontextprotocol/client';
import type { ServerSurvey } from '../toolbox-contract';
import type { McpConnections } from './connections';
import { givenSecrets, type McpLaunch } from './launch';
import type { InvalidTool, ToolList } from './list-tools';

const MAX_DESCRIPTION_CHARACTERS = 4000;
const MAX_WARNING_CHARACTERS = 1000;
/** Of all of a session's servers. Every request carries them. */
const MAX_DEFINITION_BYTES = 512 * 1024;

interface Listing extends ToolList {
  readonly launch: McpLaunch;
  readonly instructions: string;
  readonly problem: string;
}

/** Asks servers for their tools, side by side. One that fails has a problem, and holds no other back. */
export async function surveyServers(
  connections: McpConnections,
  sessionId: string,
  launches: readonly McpLaunch[],
  signal: AbortSignal,
): Promise<ServerSurvey[]> {
  const list = (launch: McpLaunch): Promise<Listing> =>
    connections
      .use({ sessionId, launch, purpose: 'listing' }, signal, async (connection) => {
        const listed = await connection.listTools(signal);
        return { launch, ...listed, instructions: connection.instructions, problem: '' };
      })
      .catch((error: unknown) => {
        // The session would be left without the server's tools even after the restart.
        if (isReplacedBuild(error)) throw error;
        return { launch, tools: [], invalid: [], instructions: '', problem: describeError(error) };
      });

  await connections.stopSession(sessionId);
  const taken = new Set<string>();
  let bytesLeft = MAX_DEFINITION_BYTES;
  return (await Promise.all(launches.map(list))).map((listing) => {
    const { launch, tools: listed, invalid, instructions, problem } = listing;
    const masker = new Masker(givenSecrets(launch, 'output'));
    const byName = new Map(listed.filter((tool) => isOffered(launch, tool)).map((tool) => [tool.name, tool]));
    const tools = [...byName.values()]
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .map((tool) => describeTool(launch.name, tool, taken, masker));
    const bytes = Buffer.byteLength(JSON.stringify(tools));
    if (bytes > bytesLeft)
      return { server: launch.name, tools: [], instructions: '', problem: tooMany(launch) };
    bytesLeft -= bytes;
    return {
      server: launch.name,
      tools,
      instructions: clip(masker.mask(instructions).trim(), MAX_DESCRIPTION_CHARACTERS),
      problem,
      warning: leftOut(launch, invalid),
    };
  });
}

/** We make plain calls, which a tool that only runs as a task would refuse. */
function isOffered(launch: McpLaunch, { name, execution }: Tool): boolean {
  return launch.offers(name) && execution?.taskSupport !== 'required';
}

function describeTool(server: string, tool: Tool, taken: Set<string>, masker: Masker): McpTool {
  return {
    name: nameMcpTool(server, tool.name, taken),
    server,
    remoteName: tool.name,
    description: clip(
      masker.mask(tool.description ?? tool.title ?? tool.name),
      MAX_DESCRIPTION_CHARACTERS,
    ).toWellFormed(),
    parameters: JSON.stringify(plainObjectSchema(tool.inputSchema)),
    readOnly: tool.annotations?.readOnlyHint === true,
  };
}

/** Providers refuse a whole request for one schema with alternatives at its top, or with no properties. */
function plainObjectSchema(schema: Record<string, unknown>): object {
  const parts = [schema.allOf, schema.anyOf, schema.oneOf, schema].flat() as (
    | { properties?: object }
    | undefined
  )[];
  const properties = Object.fromEntries(parts.flatMap((part) => Object.entries(part?.properties ?? {})));
  const kept = Object.entries(schema).filter(([key]) => !/^(\$schema|allOf|anyOf|oneOf|not|enum)$/.test(key));
  return { ...Object.fromEntries(kept), type: 'object', properties };
}

function leftOut(launch: McpLaunch, invalid: readonly InvalidTool[]): string | undefined {
  const faults = invalid
    .filter(({ name }) => launch.offers(name))
    .map(({ name, fault }) => `${name || 'one with no name'} (${fault})`);
  if (faults.length === 0) return undefined;
  const said = oneLine(
    new Masker(givenSecrets(launch, 'failure')).mask(faults.join(', ')),
    MAX_WARNING_CHARACTERS,
  );
  return `The MCP server ${launch.name} has invalid tools, which are left out: ${said}`.toWellFormed();
}

function tooMany({ name }: McpLaunch): string {
  return `The tools of the MCP server ${name} would take a session's past the limit of ${MAX_DEFINITION_BYTES / 1024} KB. Choose some with includeTools.`;
}
