import type {
  Command,
  ExpandCommandResponse,
  GetPredictionSettingsResponse,
  ListCommandsResponse,
  ListProfilesResponse,
  RoleChoice,
  Session,
  SessionTool,
} from '@coppice/protocol';
import { chosenTools, parseSlashCommand, type ToolChoice } from '@coppice/thread';
import type { Link } from './link';
import { PagedList } from './paging';

/** Where a session works, which decides its prompt files and skills. */
/** Prompt files are read from a worktree's project, since its own folder comes and goes. */
export type SessionLocation = Pick<Session, 'profile' | 'cwd'> & { readonly project?: string };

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

/** The prompt files and skills that can be typed as `/name` in a directory. */
export function listPromptFiles(
  link: Link,
  { profile, cwd, project }: SessionLocation,
): PagedList<ListCommandsResponse, Command> {
  const request = { profile, cwd: project || cwd, environment: link.environment };
  return new PagedList(
    link,
    ({ setup }, page) => setup.listCommands({ ...request, ...page }),
    (page) => page.commands,
  );
}

/** The message to submit for what a user typed. Text that doesn't look like a command costs no call. */
export async function expandPromptFile(
  link: Link,
  { profile, cwd, project }: SessionLocation,
  text: string,
  signal?: AbortSignal,
): Promise<ExpandCommandResponse> {
  if (!parseSlashCommand(text)) return { text, command: undefined };
  const request = { profile, cwd: project || cwd, text, environment: link.environment };
  return link.call(({ setup }) => setup.expandCommand(request), signal);
}
