import {
  type ChangeMcpSignInResponse,
  type CheckMcpServersResponse,
  type Command,
  type ExpandCommandResponse,
  type GetPredictionSettingsResponse,
  type GitHead,
  hasProblem,
  type ListCommandsResponse,
  type ListMcpServersRequest,
  type ListMcpServersResponse,
  type ListProfilesResponse,
  type McpSignInStep,
  ProblemCode,
  type RoleChoice,
  type Session,
  type SessionTool,
} from '@coppice/protocol';
import { chosenTools, hostName, parseSlashCommand, personalHost, type ToolChoice } from '@coppice/thread';
import type { Link } from './link';
import { PagedList } from './paging';

/**
 * Where a session works, which decides its prompt files and skills. They are read from a worktree's project, since its
 * own folder comes and goes. Without an id it isn't stored yet, and then an empty `host` is the client's own.
 */
export type SessionLocation = Pick<Session, 'profile' | 'cwd'> &
  Partial<Pick<Session, 'id' | 'project' | 'host'>>;

export function listProfiles(link: Link): Promise<ListProfilesResponse['profiles']> {
  return new PagedList(
    link,
    ({ profiles }, page) => profiles.listProfiles(page),
    (page) => page.profiles,
  ).all();
}

export function listRoles(link: Link, profile: string): Promise<RoleChoice[]> {
  return new PagedList(
    link,
    ({ profiles }, page) => profiles.listRoles({ profile, ...page }),
    (page) => page.roles,
  ).all();
}

/** The tools that a new session would have with this choice. It fails on a name that no tool has. */
export async function listProfileTools(
  link: Link,
  profile: string,
  choice: ToolChoice | undefined,
): Promise<SessionTool[]> {
  return (await link.call(({ setup }) => setup.listTools({ profile, tools: chosenTools(choice) }))).tools;
}

export function readPredictionSettings(
  link: Link,
  profile: string,
  environment = link.environment,
): Promise<GetPredictionSettingsResponse> {
  return link.call(({ predictions }) => predictions.getPredictionSettings({ profile, environment }));
}

/** The prompt files, skills and MCP prompts that can be typed as `/name` in a directory. */
export function listPromptFiles(
  link: Link,
  location: SessionLocation,
): PagedList<ListCommandsResponse, Command> {
  return new PagedList(
    link,
    async ({ setup }, page) => setup.listCommands({ ...(await setupRequest(link, location)), ...page }),
    (page) => page.commands,
  );
}

/** The same, but none if the host is away or doesn't serve the caller. The built-in commands need no host. */
export async function offeredPromptFiles(link: Link, location: SessionLocation): Promise<Command[]> {
  try {
    return await listPromptFiles(link, location).all();
  } catch (error) {
    if (!isOutOfReach(error)) throw error;
    return [];
  }
}

/** Whether a call failed only because the session's host is away, or doesn't serve the caller. */
export function isOutOfReach(error: unknown): boolean {
  return hasProblem(error, ProblemCode.HOST_OFFLINE, ProblemCode.FORBIDDEN);
}

/** The message to submit for what a user typed. Text that doesn't look like a command costs no call. */
export async function expandPromptFile(
  link: Link,
  location: SessionLocation,
  text: string,
  signal?: AbortSignal,
): Promise<ExpandCommandResponse> {
  if (!parseSlashCommand(text)) return { text, command: undefined };
  const request = { ...(await setupRequest(link, location)), text };
  return link.call(({ setup }) => setup.expandCommand(request), signal);
}

/** What git has checked out there: in a worktree, that worktree's own. Undefined outside a repository. */
export async function readGitHead(
  link: Link,
  location: SessionLocation,
  signal?: AbortSignal,
): Promise<GitHead | undefined> {
  const { cwd } = location;
  const { profile, host } = await setupRequest(link, location);
  return (await link.call(({ setup }) => setup.getGitHead({ profile, host, cwd }), signal)).head;
}

/** The name of a location's host. */
export function hostAt(link: Link, { id, host = '' }: SessionLocation): string {
  return id ? hostName(host) : host || link.hostName;
}

function setupRequest(link: Link, location: SessionLocation): Promise<ListMcpServersRequest> {
  const { id, profile, cwd, project } = location;
  const request = {
    profile,
    host: hostAt(link, location),
    cwd: project || cwd,
    environment: link.environment,
    sessionId: id ?? '',
  };
  return link.place(request, { isStored: Boolean(id), isVisit: true });
}

/** Starts the MCP servers that a session there would have, and lists their tools. */
export async function checkMcpServers(
  link: Link,
  location: SessionLocation,
): Promise<CheckMcpServersResponse> {
  const request = await setupRequest(link, location);
  return link.call(({ setup }) => setup.checkMcpServers(request));
}

/** How the MCP servers of a session stand, or those that a new one there would have. It starts none. */
export async function listMcpServers(link: Link, location: SessionLocation): Promise<ListMcpServersResponse> {
  const request = await setupRequest(link, location);
  return link.call(({ setup }) => setup.listMcpServers(request));
}

/** One step of a sign-in to an MCP server, or a sign-out. */
export async function changeMcpSignIn(
  link: Link,
  location: SessionLocation,
  name: string,
  kind: McpSignInStep['kind'],
  signal?: AbortSignal,
): Promise<ChangeMcpSignInResponse> {
  const request = { ...(await setupRequest(link, location)), name, step: { kind } };
  return link.call(({ setup }) => setup.changeMcpSignIn(request), signal);
}

/** Why the sandbox doesn't work on a location's host. Empty if it does, and undefined if the host can't be asked. */
export async function readSandboxProblem(link: Link, location: SessionLocation): Promise<string | undefined> {
  const host = personalHost(hostAt(link, location));
  try {
    return (await link.call(({ admin }) => admin.getSandboxStatus({ host }))).problem;
  } catch (error) {
    if (!isOutOfReach(error)) throw error;
    return undefined;
  }
}
