import { homedir } from 'node:os';
import { normalize } from 'node:path';
import type { ApprovalRule } from '@coppice/protocol';
import { type KnownPaths, secretPathsIn } from '@coppice/tools';
import { locate, type PathBase } from '../files/place';
import type { ApprovalPolicy, CallScope } from '../toolbox-contract';
import { programPathsIn } from './installation';
import { pathMatcher, type Policy, type Rule, splitGlob } from './rules';

// What the judge has to know of the file system is looked up here, so that the judge does no I/O.

export async function resolvePolicy(policy: ApprovalPolicy, base: PathBase): Promise<Policy> {
  async function resolve(rule: ApprovalRule, denies: boolean): Promise<Rule> {
    if (rule.path === '') return { ...rule, base: '', covers: () => false };
    const { folder, glob } = splitGlob(rule.path);
    const [named, real] = await namesOf(folder, base);
    // A deny rule errs on the careful side: it holds under either name, in any letter case.
    return { ...rule, base: real, covers: pathMatcher(denies ? [named, real] : [real], glob, denies) };
  }
  return {
    mode: policy.mode,
    allow: await Promise.all(policy.allow.map((rule) => resolve(rule, false))),
    deny: await Promise.all(policy.deny.map((rule) => resolve(rule, true))),
  };
}

export async function resolveKnownPaths(
  {
    ownPaths,
    env,
    installation,
    sandboxWritable = [],
  }: Pick<CallScope, 'ownPaths' | 'env' | 'installation'> & Partial<Pick<CallScope, 'sandboxWritable'>>,
  base: PathBase,
): Promise<KnownPaths> {
  const allNames = async (paths: readonly string[]): Promise<string[]> => [
    ...new Set((await Promise.all(paths.map((path) => namesOf(path, base)))).flat()),
  ];
  const [userHomes, own, secretPaths, added] = await Promise.all([
    allNames([base.home ?? homedir()]),
    allNames(ownPaths),
    allNames(secretPathsIn(env)),
    allNames(sandboxWritable),
  ]);
  const programPaths = installation
    ? programPathsIn([base.cwd, ...added], installation, env['PATH'] ?? '')
    : [];
  return { userHomes, ownPaths: own, secretPaths, programPaths };
}

/** A path that can't be followed, such as a loop of symlinks, keeps its name. */
async function namesOf(path: string, base: PathBase): Promise<[named: string, real: string]> {
  const place = await locate(path, base).catch(() => undefined);
  return place ? [normalize(place.named), place.real] : [path, path];
}
