// The environment and the secrets that a request works with.
import { accessSync, constants } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import {
  CODEX_TOKEN_VARIABLE,
  dotenvVariables,
  type Environment,
  knownSecrets,
  loginSecrets,
  tokenPath,
  userDir,
} from '@coppice/profile';
import { type HomeFolders, type ProjectScope, required, type Worktree } from '@coppice/protocol';
import { isWithin, type KnownSecret } from '@coppice/tools';

/** The services' settings and secrets, and the trace exporter's, whose headers often hold a key. */
const SERVICE_VARIABLE = /^(COPPICE_|OTEL_EXPORTER_)/;

/** A request's scope, on this host. */
export interface Project {
  readonly cwd: string;
  readonly worktree: Worktree | undefined;
  /** What approval rules and trust go by: `cwd`, or the directory that its worktree began in. */
  readonly directory: string;
  readonly profile: string;
  readonly home: HomeFolders;
  /** Where this host keeps files for the profile: `home`, or a folder of its own if it doesn't have that. */
  readonly writableHome: HomeFolders;
  /** The session that a person works in, if the request is for one. */
  readonly sessionId: string;
  /** All of the session's variables. */
  readonly env: Environment;
  /** Those that commands and MCP servers inherit. */
  readonly toolEnv: Environment;
  /** The values to mask. */
  secrets(): Promise<KnownSecret[]>;
}

/** Whether no tool may have this variable, even by naming it. */
export function isWithheld(name: string): boolean {
  return SERVICE_VARIABLE.test(name) || name === CODEX_TOKEN_VARIABLE;
}

export function projectOf(
  scope: ProjectScope | undefined,
  hostEnv: Environment,
  isHostPersonal: boolean,
): Project {
  const {
    cwd,
    worktree,
    project,
    profile,
    environment,
    keyVariables,
    sessionId,
    home: folders,
  } = required(scope, 'the project');
  const home = required(folders, 'the home');
  const writableHome = isHostPersonal || hasHome(home) ? home : spareHome(hostEnv);
  const env = environment?.values ?? hostEnv;
  const inherited = Object.entries(env).filter(([name]) => !isWithheld(name) && !keyVariables.includes(name));
  return {
    cwd,
    worktree,
    directory: project || cwd,
    profile,
    home,
    writableHome,
    sessionId,
    env,
    toolEnv: Object.fromEntries(inherited),
    // The host's own variables count too, since a command can read them from the process table.
    secrets: async () => [
      ...(await knownSecrets(home, [env, hostEnv, ...(await dotenvVariables(cwd))])),
      ...(writableHome === home ? [] : await loginSecrets(writableHome)),
    ],
  };
}

/** Under compose the folder is there, as a place to mount a few others, but it isn't the home and doesn't last. */
function hasHome(home: HomeFolders): boolean {
  try {
    accessSync(tokenPath(home));
    accessSync(home.configDir, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function spareHome(hostEnv: Environment): HomeFolders {
  const folder = join(userDir(hostEnv), '.coppice', 'server-host');
  return { configDir: folder, dataDir: folder, stateDir: folder };
}

/** For a session in a worktree: the top of the project's own checkout. */
export function checkoutOf({ cwd, directory, worktree }: Project): string | undefined {
  return worktree && resolve(directory, relative(cwd, worktree.path));
}

/** Where a path of the project's own checkout is in the session's worktree. Any other path stays. */
export function pathInWorktree(project: Project, path: string): string {
  const { worktree } = project;
  const top = checkoutOf(project);
  if (!worktree || !top) return path;
  return isWithin(top, path) ? join(worktree.path, relative(top, path)) : path;
}

/** What is trusted in a checkout is trusted in its worktree, for as long as the file is the same. By path. */
export function trustWithWorktree(project: Project, digests: Record<string, string>): Record<string, string> {
  const inherited = Object.entries(digests).map(
    ([path, digest]) => [pathInWorktree(project, path), digest] as const,
  );
  return { ...Object.fromEntries(inherited), ...digests };
}
