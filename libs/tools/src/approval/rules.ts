import type { ApprovalRule } from '@coppice/protocol';
import { namesTool } from '../mcp/tool-names';

/** Keeping a file from `read` would be no use if `grep` showed it. */
const SHARED_PATH_RULES = new Map([
  ['read', ['grep', 'find', 'git']],
  ['write', ['edit']],
  ['edit', ['write']],
]);

export function rulesForTool(toolName: string, rules: readonly ApprovalRule[]): ApprovalRule[] {
  return rules.filter(
    (rule) =>
      namesTool(rule.toolName, toolName) ||
      (rule.path !== '' && SHARED_PATH_RULES.get(rule.toolName)?.includes(toolName)),
  );
}

export function deniedPaths(toolName: string, deny: readonly ApprovalRule[]): string[] {
  return rulesForTool(toolName, deny)
    .filter((rule) => rule.path !== '' && rule.commandPrefix === '')
    .map((rule) => rule.path);
}

export function describeRule({ toolName, commandPrefix, path }: ApprovalRule): string {
  const parts = [`tool ${toolName}`, commandPrefix && `command ${commandPrefix}`, path && `path ${path}`];
  return parts.filter((part) => part !== '').join(', ');
}
