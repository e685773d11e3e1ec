import { realpath } from 'node:fs/promises';
import { type Environment, ownPaths, rulesThatHoldIn, userDir } from '@coppice/profile';
import {
  type ApprovalRule,
  DEFAULT_HOST,
  McpSources,
  type PrepareCallsRequest,
  required,
} from '@coppice/protocol';
import { isWithin } from '@coppice/tools';
import { runningInstallation } from '../approval/installation';
import { knownServers, launchNamed } from '../mcp/known-servers';
import type { CallScope } from '../toolbox-contract';
import { checkoutOf, pathInWorktree, type Project } from './environment';

/** What the toolbox has to know of the session that a request is for. */
export async function scopeOf(
  project: Project,
  request: PrepareCallsRequest,
  host: { readonly env: Environment; readonly name: string },
): Promise<CallScope> {
  const { sessionId, runId } = required(request.run, 'the run');
  const { cwd, home } = project;
  const sources = request.mcpSources ?? McpSources.create();
  return {
    sessionId,
    runId,
    rootSessionId: request.rootSessionId || undefined,
    cwd,
    ...(await readingScopeOf(project, request, host.env)),
    tools: request.tools,
    sandboxWritable: request.sandboxWritable,
    installation: runningInstallation(),
    seenFiles: request.seenFiles,
    hookVerdicts: request.hookVerdicts,
    isForScript: request.forScript,
    knownInstructions: request.knownInstructions?.files,
    project: project.worktree && project.directory,
    recording: {
      // A home's embedded process and its personal host may both be at work, and can't share an index.
      homeDir: host.name === DEFAULT_HOST ? home.dataDir : `${home.dataDir}#${host.name}`,
      longCommandMs: request.longCommandMs,
      repeatsIn: request.mayRepeat ? runId : undefined,
    },
    mcp: {
      tools: request.mcpTools,
      launchOf: async (name) => launchNamed(await knownServers(project, sources), name),
    },
  };
}

/** The part that decides what may be read, and what is masked in it. */
export async function readingScopeOf(
  project: Project,
  request: Pick<PrepareCallsRequest, 'approvalMode' | 'allow' | 'deny'>,
  hostEnv: Environment,
): Promise<Pick<CallScope, 'env' | 'secrets' | 'policy' | 'ownPaths' | 'checkout'>> {
  const { home, profile } = project;
  const checkout = checkoutOf(project);
  const { allow, deny } = rulesThatHoldIn(project.directory, request);
  // A rule that names a file of the checkout holds for the worktree's copy too.
  const withCopies = (rules: ApprovalRule[]): ApprovalRule[] =>
    rules.flatMap((rule) => {
      const path = pathInWorktree(
        project,
        rule.path.replace(/^~(?=\/)/, () => userDir(project.toolEnv)),
      );
      return project.worktree && isWithin(project.worktree.path, path) ? [rule, { ...rule, path }] : [rule];
    });
  return {
    env: project.toolEnv,
    secrets: await project.secrets(),
    policy: { mode: request.approvalMode, allow: withCopies(allow), deny: withCopies(deny) },
    // A session in another home mustn't open the usual one either.
    ownPaths: [
      ...ownPaths(home, profile),
      '~/.coppice',
      ...(project.writableHome === project.home ? [] : [project.writableHome.configDir]),
      ...['COPPICE_HOST_TOKEN_FILE', 'COPPICE_TOKEN_FILE'].flatMap((name) => hostEnv[name] || []),
    ],
    checkout: checkout && (await realpath(checkout).catch(() => undefined)),
  };
}
