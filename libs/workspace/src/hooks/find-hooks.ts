// Which hooks a session has: those of its profile, and those of its project that the user has trusted.
import { dirname } from 'node:path';
import { findHookFiles, needsTrust } from '@coppice/profile';
import {
  DEFAULT_PROFILE,
  type FindHooksResponse,
  Hook,
  HookEvent,
  type HookSources,
  required,
} from '@coppice/protocol';
import { type Project, trustWithWorktree } from '../project/environment';

export interface KnownHook {
  readonly hook: Hook;
  /** The value of CLAUDE_PROJECT_DIR. */
  readonly projectDir: string;
  /** Why it can't run. It then counts as failed, so that a guard which was tampered with lets nothing through. */
  readonly obstacle?: string | undefined;
}

/** A file that can't be read may have had a guard of any tool. */
const UNKNOWN_GUARD = Hook.create({ trigger: { event: HookEvent.PRE_TOOL_USE } });

export async function knownHooks(
  project: Project,
  { profileHooks, trustedDigests }: HookSources,
): Promise<{ hooks: KnownHook[]; warnings: string[] }> {
  const hooks: KnownHook[] = profileHooks.map((hook) => ({ hook, projectDir: project.cwd }));
  const warnings: string[] = [];
  const digests = trustWithWorktree(project, trustedDigests);
  const trust = `\`coppice trust${project.profile === DEFAULT_PROFILE ? '' : ` --profile ${project.profile}`}\``;
  for (const file of await findHookFiles(project.cwd)) {
    if (!needsTrust(file)) {
      warnings.push(...file.warnings);
      continue;
    }
    const trusted = digests[file.path];
    if (trusted === undefined) {
      if (file.problem) warnings.push(`The directory's hooks were skipped. ${file.problem}`);
      else
        warnings.push(
          `${file.path} has hooks, which aren't trusted, and can run any program. Read it; to use them, run ${trust} in its directory, and then begin a session or reload this one.`,
        );
      continue;
    }
    const changed = `${[file.path, ...file.scripts].join(' or ')} has changed since the user trusted it. The user can read it and run ${trust}, or \`coppice untrust\`.`;
    const obstacle = file.problem || (file.digest === trusted ? undefined : changed);
    const projectDir = dirname(dirname(file.path));
    hooks.push(
      ...(file.problem ? [UNKNOWN_GUARD] : file.hooks).map((hook) => ({ hook, projectDir, obstacle })),
    );
    warnings.push(...(obstacle ? [`The directory's hooks can't run. ${obstacle}`] : file.warnings));
  }
  return { hooks, warnings };
}

export async function findHookTriggers(project: Project, sources: HookSources): Promise<FindHooksResponse> {
  const { hooks, warnings } = await knownHooks(project, sources);
  return { triggers: hooks.map(({ hook }) => required(hook.trigger, 'the trigger')), warnings };
}
