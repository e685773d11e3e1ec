import { existsSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { ApprovalRule, PlacedRule } from '@coppice/protocol';
import { findRuleFault } from '@coppice/tools/check-rule';
import { isWithin } from '@coppice/tools/classify';
import { isSeq } from 'yaml';
import { z } from 'zod';
import { absolutePath, domain, text } from './config/value-schemas';
import { editYaml, isBlank, putNode } from './files/edit-yaml';
import { parseYaml, section } from './files/parse-yaml';
import { cachedReader } from './files/read-file';
import { type Home, profileDir } from './home';
import { requireProfile } from './profiles';

const BLANK = 'has no value. Give it one, or remove the key';

const ruleFields = section({
  tool: text("a tool's name, such as bash", /^[\w-]+$/)
    .toLowerCase()
    .optional(),
  domain: domain.optional(),
  command: text('the first words of a command').optional(),
  path: absolutePath.optional(),
  directory: absolutePath.optional(),
});

const ruleSchema = ruleFields.superRefine(
  (rule, context) => {
    const refuse = (key: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [key], message });
    // Taken as unset, a blank would widen the rule to every command or path.
    const blank = (['command', 'domain', 'path', 'directory'] as const).find(
      (key) => key in rule && rule[key] === undefined,
    );
    if (blank)
      return refuse(
        blank,
        ['command', 'domain'].includes(blank) ? BLANK : `${BLANK}. For your home, write ~/`,
      );
    if (rule.domain && (rule.tool ?? rule.command ?? rule.path))
      return refuse(
        'domain',
        'goes with no tool, command or path. Write a rule of its own, such as { domain: example.com }',
      );
    if (!rule.domain && !rule.tool) return refuse('tool', "must be a tool's name, such as bash");
    const fault = rule.domain ? undefined : findRuleFault(toApprovalRule(rule));
    if (fault) refuse(fault.key, fault.message);
    if (rule.directory && /[*?]/.test(rule.directory) && !existsSync(rule.directory))
      refuse('directory', 'takes no wildcards. Name one folder, or remove the key to cover all');
  },
  { when: ({ issues }) => issues.length === 0 },
);

const ruleList = z.array(ruleSchema, 'must be a list of rules, such as [{ tool: bash, command: npm test }]');
const rulesSchema = section({ allow: ruleList.default([]), deny: ruleList.default([]) });

type SavedRule = z.output<typeof ruleFields>;
export type SavedApprovalRules = z.output<typeof rulesSchema>;

export function approvalsPath(home: Home, profile: string): string {
  return join(profileDir(home, profile), 'approvals.yml');
}

export const readApprovalRules = cachedReader((path, content) => parseYaml(path, content, rulesSchema));

export function placedRules(saved: readonly SavedRule[]): PlacedRule[] {
  return saved.map((rule) => ({ rule: toApprovalRule(rule), directory: rule.directory ?? '' }));
}

/**
 * For the workspace host, since it follows symlinks. Both err on the careful side: an allow rule holds in its
 * directory alone, and a deny rule below it too.
 */
export function rulesThatHoldIn(
  cwd: string,
  { allow, deny }: Record<'allow' | 'deny', readonly PlacedRule[]>,
): Record<'allow' | 'deny', ApprovalRule[]> {
  const here = allow.length + deny.length > 0 ? real(cwd) : cwd;
  const where = (rules: readonly PlacedRule[], holds: (directory: string) => boolean): ApprovalRule[] =>
    rules.flatMap(({ rule, directory }) => (rule && (!directory || holds(real(directory))) ? [rule] : []));
  return {
    allow: where(allow, (directory) => directory === here),
    deny: where(deny, (directory) => isWithin(directory, here)),
  };
}

/** Adds allow rules for one directory. Saving a rule again changes nothing. */
export async function saveApprovalRules(
  home: Home,
  profile: string,
  cwd: string,
  rules: readonly ApprovalRule[],
): Promise<void> {
  if (rules.length === 0) return;
  await requireProfile(home, profile);
  await editYaml(approvalsPath(home, profile), rulesSchema, (document) => {
    if (isBlank(document.get('allow', true))) putNode(document, ['allow'], document.createNode([]));
    const list = document.get('allow', true);
    // Anything else is refused, with its line, when the result is checked.
    if (!isSeq(list)) return;
    list.flow = false;
    for (const { toolName, commandPrefix, path, domain } of rules) {
      const rule = {
        ...(domain ? { domain } : { tool: toolName }),
        ...(commandPrefix && { command: commandPrefix }),
        ...(path && { path }),
        directory: cwd,
      };
      const isSaved = list.toJSON().some((saved) => isDeepStrictEqual(saved, rule));
      if (!isSaved) list.add(document.createNode(rule, { flow: true }));
    }
  });
}

function toApprovalRule({ tool = '', command = '', path = '', domain = '' }: SavedRule): ApprovalRule {
  return { toolName: tool, commandPrefix: command, path, domain };
}

/** A directory that is gone keeps its name, and so its rules. */
function real(directory: string): string {
  try {
    return realpathSync.native(directory);
  } catch {
    return resolve(directory);
  }
}
