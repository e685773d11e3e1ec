// Which MCP servers a session has: those of its profile, of its directory and of its client.
import { createHash } from 'node:crypto';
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
  McpServerCheck,
  type McpServerSettings,
  McpServerState,
  type McpSources,
} from '@coppice/protocol';
import { quoteWords } from '@coppice/tools';
import { type Project, trustWithWorktree } from '../project/environment';
import { configOf, launchOf, withVariables } from './configure';
import type { McpLaunch } from './launch';

export interface KnownServer {
  /** The file that configures it; empty for a client's. */
  readonly path: string;
  /** See McpLaunch. */
  readonly id: string;
  /** Throws if the server can't be started as it is configured. */
  launch(): McpLaunch;
}

export interface KnownServers {
  /** By name. */
  readonly servers: Map<string, KnownServer>;
  /** Those that are disabled or untrusted. */
  readonly unused: McpServerCheck[];
  readonly warnings: string[];
}

/** The servers of the profile, then of the directory, then of the client: of two with one name, the later wins. */
export async function knownServers(project: Project, sources: McpSources): Promise<KnownServers> {
  const { cwd, profile } = project;
  const known: KnownServers = { servers: new Map(), unused: [], warnings: [] };
  const leaveOut = (name: string, path: string, state: McpServerState): void =>
    void known.unused.push(McpServerCheck.create({ name, path, state }));
  const add = (name: string, config: McpServerConfig, path: string, directory?: string): void => {
    if (config.disabled) {
      known.servers.delete(name);
      return leaveOut(name, path, McpServerState.DISABLED);
    }
    // In two projects, `node server.js` is two servers.
    const id = digestOf([profile, name, config, directory && project.directory]);
    const loginCommand = commandLine(
      project,
      'mcp',
      'login',
      name,
      ...(path ? [] : ['--session', project.sessionId]),
    );
    const launch = (): McpLaunch =>
      launchOf(
        { name, id, loginCommand },
        path ? withVariables(config, project.env) : config,
        directory ?? cwd,
        project,
      );
    known.servers.set(name, { path, id, launch });
  };

  for (const [name, settings] of Object.entries(sources.profileServers))
    add(name, fromSettings(settings), configPath(project.home, profile));
  try {
    const directory = await findProjectServers(cwd);
    const file = directory === undefined ? undefined : await readProjectServers(directory);
    if (file && Object.keys(file.servers).length > 0) {
      const distrust = whyUntrusted(file, sources, project);
      for (const [name, config] of Object.entries(file.servers)) {
        if (distrust) leaveOut(name, file.path, McpServerState.UNTRUSTED);
        else add(name, config, file.path, file.directory);
      }
      if (distrust) throw new Error(distrust);
    }
    if (file) addUnusable(known, file);
  } catch (error) {
    known.warnings.push(`The directory's MCP servers were skipped. ${describeError(error)}`);
  }
  for (const server of sources.clientServers) add(server.name, configOf(server), '');
  return known;
}

function digestOf(parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}

function commandLine({ profile }: Project, ...words: string[]): string {
  return quoteWords(['coppice', ...words, ...(profile === DEFAULT_PROFILE ? [] : ['--profile', profile])]);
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
    if (isTrusted || !known.servers.has(name)) known.servers.set(name, { path, id: '', launch });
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

function whyUntrusted(file: ProjectServers, { trustedDigests }: McpSources, project: Project): string {
  const trust = trustOf(file, trustWithWorktree(project, trustedDigests));
  if (trust === 'trusted') return '';
  const state = trust === 'changed' ? 'has changed since you trusted it' : "isn't trusted";
  const command = commandLine(project, 'trust');
  return (
    `${file.path} ${state}, and it can run any program. Read it; to use it, run \`${command}\` in its directory, ` +
    'and then begin a session or reload this one.'
  );
}
