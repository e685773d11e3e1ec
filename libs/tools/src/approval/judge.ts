import { normalize } from 'node:path';
import { ApprovalMode, type ApprovalRequest, ApprovalRule } from '@coppice/protocol';
import { isWithin, type Place, showPath } from '../files/place';
import type { ApprovalPolicy } from '../toolbox-contract';
import type { Access } from './access';
import { allowsCommand, deniesCommand, parsePrefix, proposePrefix, unwrapCommands } from './command-prefix';
import { describeRule, rulesForTool } from './rules';
import type { ShellScript } from './shell';

/** All paths, here and in the policy, are after symlinks. */
export interface JudgedCall {
  readonly toolName: string;
  readonly access: Access;
  readonly cwd: string;
  /** The paths that a command's words may name. */
  readonly mentioned: readonly Place[];
}

export type Verdict =
  | { readonly kind: 'allow' }
  | { readonly kind: 'deny'; readonly reason: string }
  | { readonly kind: 'ask'; readonly request: Omit<ApprovalRequest, 'diff'> };

type Objection = Pick<ApprovalRequest, 'subject' | 'reason' | 'rules'>;

export function judge(call: JudgedCall, whole: ApprovalPolicy): Verdict {
  const policy = {
    mode: whole.mode,
    allow: rulesForTool(call.toolName, whole.allow),
    deny: rulesForTool(call.toolName, whole.deny),
  };
  const denying = policy.deny.find((rule) => denies(rule, call));
  if (denying) {
    const reason = `The user has a rule that denies this (${describeRule(denying)}). Don't look for a way around it.`;
    return { kind: 'deny', reason };
  }
  const objection = findObjection(call, policy);
  return objection ? { kind: 'ask', request: { toolName: call.toolName, ...objection } } : { kind: 'allow' };
}

function denies({ path, commandPrefix }: ApprovalRule, { access, cwd, mentioned }: JudgedCall): boolean {
  const covers = (place: Place): boolean => spellings(place).some((spelling) => isWithin(path, spelling));
  if (access.kind !== 'command') {
    return commandPrefix === '' && (path === '' || ('places' in access && access.places.some(covers)));
  }
  if (path !== '' && !isWithin(path, cwd) && !mentioned.some(covers)) return false;
  if (commandPrefix === '') return true;
  const prefix = parsePrefix(commandPrefix);
  return unwrapCommands(access.script).some((command) => deniesCommand(prefix, command));
}

function findObjection(call: JudgedCall, policy: ApprovalPolicy): Objection | undefined {
  const { access } = call;
  switch (access.kind) {
    case 'none':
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
      const objection = objectToCommand(call, access.script, policy);
      return objection && { subject: access.text, ...objection };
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
  policy: ApprovalPolicy,
): Objection | undefined {
  const isAllowed = policy.allow.some(({ path, commandPrefix }) => path === '' && commandPrefix === '');
  return isAllowed ? undefined : { subject, reason, rules: [ApprovalRule.create({ toolName })] };
}

function objectToCommand(
  { toolName, cwd }: JudgedCall,
  script: ShellScript,
  policy: ApprovalPolicy,
): Omit<Objection, 'subject'> | undefined {
  if (!script.complete && policy.deny.length > 0) {
    return {
      reason: `The command ${script.concern}, so it can't be checked against the deny rules.`,
      rules: [],
    };
  }
  const allow = policy.allow.filter(({ path }) => path === '' || isWithin(path, cwd));
  if (policy.mode === ApprovalMode.AUTO || allow.some((rule) => rule.commandPrefix === '')) return undefined;
  if (script.concern) return { reason: `The command ${script.concern}, so no rule can cover it.`, rules: [] };

  const prefixes = allow.map((rule) => parsePrefix(rule.commandPrefix));
  const unmatched = script.commands.filter(
    (command) => !prefixes.some((prefix) => allowsCommand(prefix, command, script.pipedInto.has(command))),
  );
  if (unmatched.length === 0 && script.commands.length > 0) return undefined;
  const proposed = [
    ...new Set(unmatched.map((command) => proposePrefix(command, script.pipedInto.has(command)))),
  ];
  return {
    reason: `No rule allows ${unmatched.length < script.commands.length ? 'part of ' : ''}this command.`,
    rules: proposed.includes(undefined)
      ? []
      : proposed.map((commandPrefix) => ApprovalRule.create({ toolName, commandPrefix })),
  };
}

function objectToPlaces(
  { toolName, access, cwd }: JudgedCall,
  places: readonly Place[],
  policy: ApprovalPolicy,
): Objection | undefined {
  const object = (at: readonly Place[], reason: string, paths: string[]): Objection => ({
    subject: [...new Set(at.map(({ real }) => showPath(real, cwd)))].join(', '),
    reason,
    rules: [...new Set(paths)].map((path) => ApprovalRule.create({ toolName, path })),
  });
  const writes = access.kind === 'write';
  if (writes && places.flatMap(spellings).some((path) => /\/\.git(\/|$)/i.test(path))) {
    return object(places, 'It writes under .git, where a change can make git run a program.', []);
  }
  const allow = policy.allow.filter((rule) => rule.commandPrefix === '');
  const allowsTool = allow.some(({ path }) => path === '');
  if (allowsTool && !writes) return undefined;
  const unruled = places.filter(({ real }) => !allow.some(({ path }) => path !== '' && isWithin(path, real)));
  const outside = unruled.filter(({ real }) => !isWithin(cwd, real));
  if (outside.length > 0) {
    const paths = outside.map(({ real }) => real);
    return object(outside, "The path is outside the session's directory.", paths.includes('/') ? [] : paths);
  }
  const mayWrite = policy.mode === ApprovalMode.ASK_COMMAND || allowsTool;
  if (!writes || mayWrite || unruled.length === 0) return undefined;
  return object(unruled, 'In the mode ask, each change to a file needs approval.', [cwd]);
}

function spellings({ named, real }: Place): string[] {
  return [normalize(named), real];
}
