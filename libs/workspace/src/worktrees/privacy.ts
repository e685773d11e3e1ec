// Which uncommitted files stay out of a worktree's branch, where any command could read them, and a push would too.
import { join, relative, resolve } from 'node:path';
import type { Environment } from '@coppice/profile';
import { ApprovalMode, type ApprovalRule, type Placement } from '@coppice/protocol';
import { classifyPath } from '@coppice/tools';
import { resolvePolicy } from '../approval/resolve';
import { policyForTool } from '../approval/rules';

/** Takes a path from the top of a checkout. */
export type IsPrivate = (path: string) => boolean;

export function isSecretPath(top: string, path: string): boolean {
  return classifyPath(join(top, path), { userHomes: [], ownPaths: [] }) === 'secret';
}

/** Tells whether a rule denies reading the project's file. `cwd` is the project's place in the checkout `top`. */
export async function deniedBy(
  deny: readonly ApprovalRule[],
  { project, cwd, top }: Pick<Placement, 'project' | 'cwd'> & { top: string },
  env: Environment,
): Promise<IsPrivate> {
  const policy = await resolvePolicy(
    { mode: ApprovalMode.UNSPECIFIED, allow: [], deny },
    { cwd: project, home: env['HOME'] },
  );
  const rules = policyForTool('read', policy).deny;
  const projectTop = resolve(project, relative(cwd, top));
  return (path) => rules.some((rule) => rule.covers(join(projectTop, path)));
}
