import { normalize, resolve } from 'node:path';
import { ApprovalMode, type ApprovalRequest, ApprovalRule } from '@coppice/protocol';
import {
  allowsCommand,
  classifyNames,
  classifyPath,
  deniesCommand,
  isPrivate,
  isWithin,
  type KnownPaths,
  parsePrefix,
  type PathClass,
  proposeExact,
  proposePrefix,
  type ShellCommand,
  type ShellScript,
  unwrapCommands,
} from '@coppice/tools';
import { type Place, showPath } from '../files/place';
import type { Access } from './access';
import type { CommandPaths, NamedPath, PathDepth } from './command-paths';
import type { Hidden, HiddenTest } from './hidden';
import { describeRule, namesFile, type Policy, policyForTool, type Rule } from './rules';

export interface JudgedCall {
  readonly toolName: string;
  readonly access: Access;
  /** After symlinks. */
  readonly cwd: string;
  readonly known: KnownPaths;
  /** Empty unless the call is a command. */
  readonly commandPaths: readonly CommandPaths[];
}

export type Verdict =
  | { readonly kind: 'allow' }
  | { readonly kind: 'deny'; readonly reason: string }
  | { readonly kind: 'ask'; readonly request: Omit<ApprovalRequest, 'diff' | 'domain'> };

type Objection = Pick<ApprovalRequest, 'subject' | 'reason' | 'rules'>;

const CLASS_WORDS: Record<Exclude<PathClass, 'ordinary'>, string> = {
  own: "is in Coppice's home, which holds its keys, rules and sessions",
  secret: 'usually holds secrets, which the model would see',
  autorun: 'is read by git, a shell, an editor or an agent, so a change to it can run a program',
};
const NO_WAY_AROUND = "Don't look for a way around it.";
const MAX_WORDS = 200;
const MAX_FILES_OF_SECRETS = 20;

export function judge(call: JudgedCall, policy: Policy): Verdict {
  const denying = findDenyRule(call, policy);
  if (denying) {
    return {
      kind: 'deny',
      reason: `The user has a rule that denies this (${describeRule(denying)}). ${NO_WAY_AROUND}`,
    };
  }
  // Such a change would outlast the session, and could remove the deny rules, which are all that binds this mode.
  const own =
    policy.mode === ApprovalMode.AUTO && writtenPlaces(call).find((place) => classOf(place, call) === 'own');
  if (own) {
    const reason = `${own.real} is in Coppice's home. A change there needs the user's approval, and the mode auto asks nothing. The user can make it, or choose another mode. ${NO_WAY_AROUND}`;
    return { kind: 'deny', reason };
  }
  const objection = findObjection(call, policy);
  return objection ? { kind: 'ask', request: { toolName: call.toolName, ...objection } } : { kind: 'allow' };
}

/** Paths take time to look up, so only those are that the verdict may depend on. */
export function pathDepthFor(
  { mode, deny }: Policy,
  { isConfined }: Access & { kind: 'command' },
): PathDepth {
  if (isConfined) return 'arguments';
  return mode !== ApprovalMode.AUTO || deny.some(({ path }) => path !== '') ? 'searches' : 'redirections';
}

/** An edit that misses tells what the file holds instead, so its error counts as a read. */
export function mayQuote(call: JudgedCall, policy: Policy): boolean {
  if (call.toolName !== 'edit' || call.access.kind !== 'write') return true;
  const access = { kind: 'read', places: call.access.places } as const;
  return judge({ ...call, toolName: 'read', access }, policy).kind === 'allow';
}

/** Those among the files that the call names. */
export function filesOfSecrets(call: JudgedCall): string[] {
  const { access, commandPaths, cwd, known } = call;
  // The mode auto doesn't look a command's arguments up, so its words also count as they are written.
  const words = access.kind === 'command' ? access.text.split(/[\s'"<>|;&()=]+/, MAX_WORDS) : [];
  const written = words.map((word) =>
    resolve(cwd, word.replace(/^(?:~|\$HOME)(?=\/)/, known.userHomes[0] ?? '')),
  );
  const places = [
    ...('places' in access ? access.places : []),
    ...commandPaths.flatMap(({ paths }) => paths.map(({ place }) => place)),
    ...written.map((path) => ({ named: path, real: path })),
  ];
  const secret = places.filter((place) => classifyNames(spellings(place), known) === 'secret');
  return [...new Set(secret.map(({ real }) => real))].slice(0, MAX_FILES_OF_SECRETS);
}

/** Whether an allow rule names each file that the call reads, which is as good as the user's answer. */
export function isReadNamedByRule({ toolName, access }: JudgedCall, policy: Policy): boolean {
  const { allow } = policyForTool(toolName, policy);
  return access.kind === 'read' && access.places.every((place) => isNamed(place, allow));
}

/**
 * For a tool that descends into folders. A search that was allowed to begin in a private place, such as `~/.ssh`,
 * sees what is of the same class there. A folder's path ends in a slash.
 */
export function hiddenPaths(
  { toolName, known }: Pick<JudgedCall, 'toolName' | 'known'>,
  policy: Policy,
  roots: readonly Place[],
): HiddenTest {
  const { allow, deny } = policyForTool(toolName, policy);
  const opened = roots.map((root) => ({ root: root.real, rootClass: classifyNames(spellings(root), known) }));
  const test = (path: string): Hidden | undefined => {
    const plain = path.replace(/\/$/, '');
    if (deny.some((rule) => rule.covers(plain))) return 'denied';
    const pathClass = classifyPath(path, known);
    if (!isPrivate(pathClass) || allow.some((rule) => namesFile(rule, path))) return undefined;
    const isOpened = opened.some(({ root, rootClass }) => rootClass === pathClass && isWithin(root, plain));
    return isOpened ? undefined : 'private';
  };
  return Object.assign(test, { key: JSON.stringify([allow, deny, known, opened]) });
}

function findDenyRule(call: JudgedCall, policy: Policy): Rule | undefined {
  const denying = policyForTool(call.toolName, policy).deny.find((rule) => denies(rule, call));
  const written = writtenPlaces(call);
  return (
    denying ??
    policyForTool('write', policy).deny.find((rule) => written.some((place) => isCovered(place, rule)))
  );
}

function denies(rule: Rule, { toolName, access, cwd, commandPaths }: JudgedCall): boolean {
  const { path, commandPrefix } = rule;
  if (access.kind !== 'command') {
    const isReached =
      path === '' || ('places' in access && access.places.some((place) => isCovered(place, rule)));
    return commandPrefix === '' && isReached;
  }
  // A rule against reading doesn't cover a word that only looks like its path, as in a commit's message.
  const counts = ({ use, exists }: NamedPath): boolean =>
    rule.toolName === toolName || exists || use === 'read' || use === 'write';
  const reaches = ({ paths, unchecked }: CommandPaths): boolean =>
    paths.some((named) => counts(named) && isCovered(named.place, rule)) ||
    unchecked.some((folder) => isWithin(folder, rule.base) || isWithin(rule.base, folder));
  if (path !== '' && !rule.covers(cwd) && !commandPaths.some(reaches)) return false;
  if (commandPrefix === '') return true;
  const prefix = parsePrefix(commandPrefix);
  return unwrapCommands(access.script).some((command) => deniesCommand(prefix, command));
}

function findObjection(call: JudgedCall, whole: Policy): Objection | undefined {
  const policy = policyForTool(call.toolName, whole);
  const { access } = call;
  switch (access.kind) {
    case 'none':
    case 'web':
      return undefined;
    case 'memory': {
      const reason = "In the mode ask, a note for all of the profile's later sessions needs approval.";
      return policy.mode === ApprovalMode.ASK ? objectToTool(call, access.text, reason, policy) : undefined;
    }
    case 'remote': {
      const reason = `No rule allows this tool of the MCP server ${access.server}.`;
      return policy.mode === ApprovalMode.AUTO ? undefined : objectToTool(call, access.text, reason, policy);
    }
    case 'command': {
      if (access.isConfined) return objectToConfined(access, policy);
      const objection = objectToCommand(call, access.script, policy, readRules(whole));
      if (!objection || policy.mode !== ApprovalMode.SANDBOX)
        return objection && { subject: access.text, ...objection };
      const given = access.reasonToLeave?.trim()
        ? `The model's reason: "${access.reasonToLeave.trim()}"`
        : 'The model gave no reason.';
      return {
        ...objection,
        subject: access.text,
        reason: `It would run outside the sandbox. ${objection.reason} ${given}`,
      };
    }
    case 'read':
    case 'write':
      return policy.mode === ApprovalMode.AUTO ? undefined : objectToPlaces(call, access.places, policy);
  }
}

/** For a call that only a rule for its whole tool can cover. */
function objectToTool(
  { toolName }: JudgedCall,
  subject: string,
  reason: string,
  policy: Policy,
): Objection | undefined {
  const isAllowed = policy.allow.some(({ path, commandPrefix }) => path === '' && commandPrefix === '');
  return isAllowed ? undefined : { subject, reason, rules: [ApprovalRule.create({ toolName })] };
}

/** The sandbox keeps the rules for paths, but knows nothing of those for commands. */
function objectToConfined(
  { text, script }: Access & { kind: 'command' },
  { deny }: Policy,
): Objection | undefined {
  if (script.complete || deny.every(({ commandPrefix }) => commandPrefix === '')) return undefined;
  return {
    subject: text,
    reason: `The command ${script.concern}, so it can't be checked against the deny rules.`,
    rules: [],
  };
}

function objectToCommand(
  call: JudgedCall,
  script: ShellScript,
  policy: Policy,
  readable: readonly Rule[],
): Omit<Objection, 'subject'> | undefined {
  const { toolName, cwd } = call;
  const isAuto = policy.mode === ApprovalMode.AUTO;
  // Only a rule that was written for commands makes the mode auto ask.
  if (!script.complete && policy.deny.some((rule) => !isAuto || rule.toolName === toolName)) {
    return {
      reason: `The command ${script.concern}, so it can't be checked against the deny rules.`,
      rules: [],
    };
  }
  if (isAuto) return undefined;
  const allow = policy.allow.filter((rule) => rule.path === '' || rule.covers(cwd));
  const allowsTool = allow.some((rule) => rule.commandPrefix === '');
  const prefixes = allow
    .filter((rule) => rule.commandPrefix !== '')
    .map((rule) => parsePrefix(rule.commandPrefix));
  const matching = (command: ShellCommand): typeof prefixes =>
    prefixes.filter((prefix) => allowsCommand(prefix, command, script.pipedInto.has(command)));

  // A rule for exactly this command has named its paths too.
  const overreaches = call.commandPaths
    .filter(({ command }) => !command || !matching(command).some(({ exact }) => exact))
    .flatMap((paths) => findOverreach(paths, call, readable, allowsTool) ?? []);
  const reason = overreaches[0]?.reason;
  if (allowsTool && !reason) return undefined;
  if (script.concern)
    return { reason: reason ?? `The command ${script.concern}, so no rule can cover it.`, rules: [] };

  const unmatched = script.commands.filter((command) => !allowsTool && matching(command).length === 0);
  if (!reason && unmatched.length === 0 && script.commands.length > 0) return undefined;
  const proposed = script.commands.flatMap((command) => {
    const piped = script.pipedInto.has(command);
    const own = overreaches.filter((overreach) => overreach.command === command);
    if (own.length > 0)
      return [own.every(({ mayBeSaved }) => mayBeSaved) ? proposeExact(command, piped) : undefined];
    return unmatched.includes(command) ? [proposePrefix(command, piped)] : [];
  });
  return {
    reason:
      reason ?? `No rule allows ${unmatched.length < script.commands.length ? 'part of ' : ''}this command.`,
    rules: proposed.includes(undefined)
      ? []
      : [...new Set(proposed)].map((commandPrefix) => ApprovalRule.create({ toolName, commandPrefix })),
  };
}

/** A command reaches a path that a rule for its program doesn't cover. */
interface Overreach {
  readonly command: ShellCommand | undefined;
  readonly reason: string;
  /** Whether to offer a rule for exactly this command. */
  readonly mayBeSaved: boolean;
}

function findOverreach(
  { command, isReader, paths, unchecked, complete }: CommandPaths,
  call: JudgedCall,
  readable: readonly Rule[],
  allowsTool: boolean,
): Overreach | undefined {
  const { cwd } = call;
  const guarded = paths.flatMap((path) => {
    const pathClass = path.use === 'none' ? 'ordinary' : classOf(path.place, call);
    return pathClass !== 'ordinary' && isGuarded(path, pathClass, readable) ? [{ ...path, pathClass }] : [];
  });
  const worst = guarded.find(({ pathClass }) => pathClass === 'own') ?? guarded[0];
  if (worst) {
    const reason = `The command reaches ${showPath(worst.place.real, cwd)}, which ${CLASS_WORDS[worst.pathClass]}.`;
    return { command, reason, mayBeSaved: !isReader && worst.pathClass !== 'own' };
  }
  if (!isReader || allowsTool) return undefined;
  const overreach = (reason: string): Overreach => ({ command, reason, mayBeSaved: true });
  const isOpen = (path: string): boolean =>
    isWithin(cwd, path) || readable.some((rule) => rule.path === '' || rule.covers(path));
  const outside = paths.find(({ place, use }) => use !== 'none' && !isOpen(place.real));
  if (outside)
    return overreach(`The command reads ${outside.place.real}, which is outside the session's directory.`);
  if (unchecked[0] !== undefined)
    return overreach(
      `The command searches ${unchecked[0]}, which is too large to check for files of secrets.`,
    );
  return complete ? undefined : overreach("The command reads paths that can't be known before it runs.");
}

function isGuarded(
  { place, use, exists }: NamedPath,
  pathClass: PathClass,
  readable: readonly Rule[],
): boolean {
  if (use === 'write') return true;
  if (use === 'any') return exists || pathClass !== 'secret';
  if (!isPrivate(pathClass) || isNamed(place, readable)) return false;
  return use === 'read' || pathClass === 'own';
}

function objectToPlaces(call: JudgedCall, places: readonly Place[], policy: Policy): Objection | undefined {
  const { toolName, access, cwd } = call;
  const object = (at: readonly Place[], reason: string, paths: string[]): Objection => ({
    subject: [...new Set(at.map(({ real }) => showPath(real, cwd)))].join(', '),
    reason,
    // Saved as a rule, a name with a wildcard would cover other files.
    rules: paths.some((path) => path === '/' || /[*?]/.test(path))
      ? []
      : [...new Set(paths)].map((path) => ApprovalRule.create({ toolName, path })),
  });
  const writes = access.kind === 'write';
  const allow = policy.allow.filter((rule) => rule.commandPrefix === '');
  for (const place of places) {
    const pathClass = classOf(place, call);
    if (pathClass === 'ordinary' || (!writes && !isPrivate(pathClass))) continue;
    const isLifted = isNamed(place, allow) && !(writes && pathClass === 'own');
    if (!isLifted) return object(places, `${showPath(place.real, cwd)} ${CLASS_WORDS[pathClass]}.`, []);
  }
  if ('unmasked' in access && access.unmasked && !places.every((place) => isNamed(place, allow)))
    return object(places, 'The model asks to see the secrets in this file.', []);
  const allowsTool = allow.some(({ path }) => path === '');
  if (allowsTool && !writes) return undefined;
  const unruled = places.filter(({ real }) => !allow.some((rule) => rule.covers(real)));
  const outside = unruled.filter(({ real }) => !isWithin(cwd, real));
  if (outside.length > 0) {
    return object(
      outside,
      "The path is outside the session's directory.",
      outside.map(({ real }) => real),
    );
  }
  const mayWrite =
    policy.mode === ApprovalMode.ASK_COMMAND || policy.mode === ApprovalMode.SANDBOX || allowsTool;
  if (!writes || mayWrite || unruled.length === 0) return undefined;
  return object(unruled, 'In the mode ask, each change to a file needs approval.', [cwd]);
}

function readRules(policy: Policy): readonly Rule[] {
  return policyForTool('read', policy).allow;
}

/** What the call is sure to write. */
function writtenPlaces({ access, commandPaths }: JudgedCall): readonly Place[] {
  if (access.kind === 'write') return access.places;
  return commandPaths.flatMap(({ paths }) =>
    paths.filter(({ use }) => use === 'write').map(({ place }) => place),
  );
}

function classOf(place: Place, { known }: JudgedCall): PathClass {
  return classifyNames(spellings(place), known);
}

function isNamed({ real }: Place, allow: readonly Rule[]): boolean {
  return allow.some((rule) => namesFile(rule, real));
}

function isCovered(place: Place, rule: Rule): boolean {
  return spellings(place).some((spelling) => rule.covers(spelling));
}

function spellings({ named, real }: Pick<Place, 'named' | 'real'>): string[] {
  return named === real ? [real] : [normalize(named), real];
}
