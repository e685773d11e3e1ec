// Which MCP servers a session has: those of its profile, of its directory and of its client.
import { randomUUID } from 'node:crypto';
import {
  configPath,
  findProjectServers,
  type McpServerConfig,
  type ProjectServers,
  readProjectServers,
  trustOf,
} from '@coppice/profile';
import {
  DEFAULT_PROFILE,
  describeError,
  type McpServerSettings,
  type McpSources,
  type SurveyMcpServersResponse,
} from '@coppice/protocol';
import { pathInWorktree, type Project } from '../project/environment';
import type { ServerSurvey } from '../toolbox-contract';
import { configOf, launchOf, withVariables } from './configure';
import type { McpConnections } from './connections';
import type { McpLaunch } from './launch';
import { surveyServers } from './survey';

export interface KnownServers {
  /** By name. `launch` throws if the server can't be started as it is configured. */
  readonly servers: Map<string, { readonly path: string; launch(): McpLaunch }>;
  readonly warnings: string[];
}

/** The servers of the profile, then of the directory, then of the client: of two with one name, the later wins. */
export async function knownServers(project: Project, sources: McpSources): Promise<KnownServers> {
  const { cwd, profile } = project;
  const known: KnownServers = { servers: new Map(), warnings: [] };
  const add = (name: string, path: string, launch: () => McpLaunch): void =>
    void known.servers.set(name, { path, launch });
  const addFile = (path: string, directory: string, servers: [string, McpServerConfig][]): void => {
    for (const [name, config] of servers) {
      if (config.disabled) known.servers.delete(name);
      else add(name, path, () => launchOf(name, withVariables(config, project.env), directory, project));
    }
  };

  const ofProfile = Object.entries(sources.profileServers);
  addFile(
    configPath(project.home, profile),
    cwd,
    ofProfile.map(([name, settings]) => [name, fromSettings(settings)]),
  );
  try {
    const directory = await findProjectServers(cwd);
    const file = directory === undefined ? undefined : await readProjectServers(directory);
    if (file && Object.keys(file.servers).length > 0) {
      requireTrust(file, sources, project);
      addFile(file.path, file.directory, Object.entries(file.servers));
    }
    if (file) addUnusable(known, file);
  } catch (error) {
    known.warnings.push(`The directory's MCP servers were skipped. ${describeError(error)}`);
  }
  for (const server of sources.clientServers)
    add(server.name, '', () => launchOf(server.name, configOf(server), cwd, project));
  return known;
}

function fromSettings(settings: McpServerSettings): McpServerConfig {
  const type = (['stdio', 'http', 'sse'] as const).find((known) => known === settings.type);
  return { ...settings, type, includeTools: settings.includeTools?.names };
}

/** Each is a server that can't start. Without trust in the file, it must not displace one of the profile's. */
function addUnusable(known: KnownServers, { path, servers, unusable }: ProjectServers): void {
  const isTrusted = Object.keys(servers).length > 0;
  for (const { name, problem } of unusable) {
    const launch = (): never => {
      throw new Error(problem);
    };
    if (isTrusted || !known.servers.has(name)) known.servers.set(name, { path, launch });
    else known.warnings.push(`The profile's MCP server ${name} is used, and not the directory's. ${problem}`);
  }
}

/** For a call. Taking a server out of the config, or trust from its directory, holds at once. */
export function launchNamed({ servers, warnings }: KnownServers, name: string): McpLaunch {
  const server = servers.get(name);
  if (!server) {
    const reason = warnings.length > 0 ? "configured, or its .mcp.json can't be used" : 'configured';
    throw new Error(`The MCP server ${name} is no longer ${reason}. Tell the user.`);
  }
  try {
    return server.launch();
  } catch (error) {
    throw new Error(`The MCP server ${name} can't start. ${describeError(error)}`, { cause: error });
  }
}

/** With no session to keep them for, the servers are stopped again. */
export async function surveyKnownServers(
  connections: McpConnections,
  sessionId: string,
  known: KnownServers,
  signal: AbortSignal,
): Promise<SurveyMcpServersResponse> {
  const launches: McpLaunch[] = [];
  const surveys: ServerSurvey[] = [];
  for (const server of [...known.servers.keys()].sort()) {
    try {
      launches.push(launchNamed(known, server));
    } catch (error) {
      surveys.push({ server, tools: [], instructions: '', problem: describeError(error) });
    }
  }
  const ownerId = sessionId || randomUUID();
  try {
    surveys.push(...(await surveyServers(connections, ownerId, launches, signal)));
  } finally {
    if (!sessionId) await connections.stopSession(ownerId);
  }
  surveys.sort((a, b) => (a.server < b.server ? -1 : 1));
  return {
    surveys: surveys.map((survey) => ({ ...survey, path: known.servers.get(survey.server)?.path ?? '' })),
    warnings: [...known.warnings, ...surveys.flatMap(({ warning }) => warning ?? [])],
  };
}

/** What is trusted in a checkout is trusted in its worktrees, for as long as the file is the same. */
function requireTrust(file: ProjectServers, { trustedDigests }: McpSources, project: Project): void {
  const { profile } = project;
  const inherited = Object.entries(trustedDigests).map(
    ([path, digest]) => [pathInWorktree(project, path), digest] as const,
  );
  const trust = trustOf(file, { ...Object.fromEntries(inherited), ...trustedDigests });
  if (trust === 'trusted') return;
  const state = trust === 'changed' ? 'has changed since you trusted it' : "isn't trusted";
  const command = `coppice trust${profile === DEFAULT_PROFILE ? '' : ` --profile ${profile}`}`;
  throw new Error(
    `${file.path} ${state}, and it can run any program. Read it; to use it, run \`${command}\` in its directory, ` +
      'and then begin a session or reload this one.',
  );
}
