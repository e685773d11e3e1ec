import type { ApprovalRule } from '@coppice/protocol';
import { locate, type PathBase, type Place } from '../files/place';
import type { ApprovalPolicy } from '../toolbox-contract';
import type { Access } from './access';
import { unwrapCommands } from './command-prefix';
import { rulesForTool } from './rules';

// What the judge has to know of the file system is looked up here, so that the judge does no I/O.

/** The policy with the paths of its rules after symlinks. */
export async function resolvePolicy(policy: ApprovalPolicy, base: PathBase): Promise<ApprovalPolicy> {
  const resolve = async (rule: ApprovalRule): Promise<ApprovalRule> =>
    rule.path === '' ? rule : { ...rule, path: (await tryLocate(rule.path, base))?.real ?? rule.path };
  return {
    mode: policy.mode,
    allow: await Promise.all(policy.allow.map(resolve)),
    deny: await Promise.all(policy.deny.map(resolve)),
  };
}

/** A command's words taken as paths, if a deny rule could object to one. */
export async function placesOfCommand(
  toolName: string,
  access: Access,
  policy: ApprovalPolicy,
  base: PathBase,
): Promise<Place[]> {
  if (access.kind !== 'command' || rulesForTool(toolName, policy.deny).every(({ path }) => path === ''))
    return [];
  const places: Place[] = [];
  for (const word of new Set([...unwrapCommands(access.script).flat(), ...access.script.redirectedFiles])) {
    const place = word && (await tryLocate(word, base));
    if (place) places.push(place);
  }
  return places;
}

/** Undefined for what can't be opened under that name, such as a long sentence or a loop of symlinks. */
function tryLocate(path: string, base: PathBase): Promise<Place | undefined> {
  return locate(path, base).catch(() => undefined);
}
