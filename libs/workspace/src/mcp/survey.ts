import {
  describeError,
  isReplacedBuild,
  McpResourceAction,
  type McpSurvey,
  type McpTool,
} from '@coppice/protocol';
import { oneLine } from '@coppice/thread';
import { clip, Masker, nameMcpTool } from '@coppice/tools';
import type { Tool } from '@modelcontextprotocol/client';
import type { Offer } from './catalog';
import type { McpConnections } from './connections';
import type { McpLaunch } from './launch';
import type { Extras, ToolList } from './listing';
import { MAX_PROMPTS, promptsOf } from './prompts';
import { resourceTools } from './resources';

const MAX_DESCRIPTION_CHARACTERS = 4000;
const MAX_WARNING_CHARACTERS = 1000;
/** Of all of a session's servers. Every request carries them. */
const MAX_DEFINITION_BYTES = 512 * 1024;

export interface ServerSurvey extends McpSurvey {
  /** Unset if it has a problem. */
  readonly offer?: Offer;
  /** What was left out, and why. */
  readonly warnings: string[];
}

interface Listing extends ToolList, Extras {
  readonly launch: McpLaunch;
  readonly instructions: string;
  readonly masker: Masker;
  readonly failureMasker: Masker;
}

/** Asks servers what they offer, side by side. One that fails has a problem, and holds no other back. */
export async function surveyServers(
  connections: McpConnections,
  sessionId: string,
  launches: readonly McpLaunch[],
  signal: AbortSignal,
): Promise<ServerSurvey[]> {
  const list = (launch: McpLaunch): Promise<Listing | ServerSurvey> =>
    connections
      .use({ sessionId, launch, purpose: 'listing' }, signal, async (connection) => ({
        launch,
        ...(await connection.listTools(signal)),
        ...(await connection.listExtras(signal)),
        instructions: connection.instructions,
        masker: new Masker(connection.secrets('output')),
        failureMasker: new Masker(connection.secrets('failure')),
      }))
      .catch((error: unknown) => {
        // The session would be left without the server's tools even after the restart.
        if (isReplacedBuild(error)) throw error;
        return failedSurvey(launch.name, describeError(error));
      });

  const taken = new Set<string>();
  let bytesLeft = MAX_DEFINITION_BYTES;
  return (await Promise.all(launches.map(list))).map((listing) => {
    if ('problem' in listing) return listing;
    const { launch, tools: listed, instructions, masker, resourceCount, hasMoreResources } = listing;
    const byName = new Map(listed.filter((tool) => isOffered(launch, tool)).map((tool) => [tool.name, tool]));
    const tools = [
      ...[...byName.values()]
        .sort((a, b) => (a.name < b.name ? -1 : 1))
        .map((tool) => describeTool(launch.name, tool, taken, masker)),
      // Many servers declare resources, and have none.
      ...(resourceCount > 0 || hasMoreResources ? resourceTools(launch, taken) : []),
    ];
    const bytes = Buffer.byteLength(JSON.stringify(tools));
    if (bytes > bytesLeft) return failedSurvey(launch.name, tooMany(launch));
    bytesLeft -= bytes;
    const prompts = promptsOf(launch.name, listing.prompts, masker).slice(0, MAX_PROMPTS);
    return {
      server: launch.name,
      tools,
      instructions: clip(masker.mask(instructions).trim(), MAX_DESCRIPTION_CHARACTERS),
      problem: '',
      offer: { tools: tools.map(({ name }) => name), prompts, resourceCount, hasMoreResources },
      warnings: leftOut(listing),
    };
  });
}

export function failedSurvey(server: string, problem: string): ServerSurvey {
  return { server, tools: [], instructions: '', problem, warnings: [] };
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
    resourceAction: McpResourceAction.UNSPECIFIED,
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

function leftOut({ launch, invalid, prompts, promptsProblem, failureMasker }: Listing): string[] {
  const said = (text: string): string => oneLine(failureMasker.mask(text), MAX_WARNING_CHARACTERS);
  const faults = invalid
    .filter(({ name }) => launch.offers(name))
    .map(({ name, fault }) => `${name || 'one with no name'} (${fault})`);
  return [
    faults.length > 0 && `has invalid tools, which are left out: ${said(faults.join(', '))}`,
    promptsProblem && `didn't list its prompts. ${said(promptsProblem)}`,
    prompts.length > MAX_PROMPTS &&
      `has ${prompts.length} prompts. Only the first ${MAX_PROMPTS} are listed.`,
  ].flatMap((what) => (what ? `The MCP server ${launch.name} ${what}`.toWellFormed() : []));
}

function tooMany({ name }: McpLaunch): string {
  return `The tools of the MCP server ${name} would take a session's past the limit of ${MAX_DEFINITION_BYTES / 1024} KB. Choose some with includeTools.`;
}
