import { basename, dirname } from 'node:path';
import type { ApprovalMode, ApprovalRule } from '@coppice/protocol';
import { isWithin, namesTool } from '@coppice/tools';
import picomatch from 'picomatch';

/** A rule that is ready to match paths. */
export interface Rule extends ApprovalRule {
  /** The part of `path` before any glob, after symlinks. */
  readonly base: string;
  /** Whether the rule's path is this one, or a folder above it. False for a rule with no path. */
  covers(path: string): boolean;
}

export interface Policy {
  readonly mode: ApprovalMode;
  readonly allow: readonly Rule[];
  readonly deny: readonly Rule[];
}

const SHARED_ALLOW_RULES = new Map([
  ['read', ['grep', 'find', 'git']],
  ['write', ['edit']],
  ['edit', ['write']],
]);
/** Keeping a file from `read` would be no use if another tool showed it. */
const SHARED_DENY_RULES = new Map([
  ...SHARED_ALLOW_RULES,
  ['read', ['grep', 'find', 'git', 'write', 'edit', 'bash']],
]);

export function policyForTool(toolName: string, { mode, allow, deny }: Policy): Policy {
  const select = (rules: readonly Rule[], shared: Map<string, string[]>): Rule[] =>
    rules.filter(
      (rule) =>
        namesTool(rule.toolName, toolName) ||
        (rule.path !== '' && shared.get(rule.toolName)?.includes(toolName)),
    );
  return { mode, allow: select(allow, SHARED_ALLOW_RULES), deny: select(deny, SHARED_DENY_RULES) };
}

/** Whether the rule spells out this file's own name, as a rule for its folder or for `*.json` doesn't. */
export function namesFile(rule: Rule, path: string): boolean {
  if (rule.base === path) return splitGlob(rule.path).glob === '';
  return basename(rule.path) === basename(path) && rule.covers(path) && !rule.covers(dirname(path));
}

/** Splits a path before its first part that has a wildcard. */
export function splitGlob(path: string): { folder: string; glob: string } {
  const wildcard = path.search(/[*?[{]/);
  if (wildcard < 0) return { folder: path, glob: '' };
  const slash = path.lastIndexOf('/', wildcard);
  return { folder: path.slice(0, slash) || '/', glob: path.slice(slash + 1) };
}

export const GLOB_OPTIONS = { dot: true, nonegate: true, noextglob: true } as const;

/** In a path, these are parts of a name, as in `app/(shop)`. */
export function escapeGlob(glob: string): string {
  return glob.replace(/[()|+"]/g, '\\$&');
}

/** Matches the glob below any of the folders. It is also taken literally, for names such as `[id]`. */
export function pathMatcher(folders: readonly string[], glob: string, ignoreCase: boolean): Rule['covers'] {
  const fold = (text: string): string => (ignoreCase ? text.toLowerCase() : text);
  const starts = folders.map(fold);
  if (glob === '') return (path) => starts.some((start) => isWithin(start, fold(path)));
  const pattern = escapeGlob(fold(glob));
  const matches = picomatch([pattern, `${pattern}/**`], GLOB_OPTIONS);
  return (path) =>
    starts.some((start) => {
      const rest = fold(path).slice(start === '/' ? 1 : start.length + 1);
      return isWithin(start, fold(path)) && (isWithin(fold(glob), rest) || matches(rest));
    });
}

export function describeRule({ toolName, commandPrefix, path }: ApprovalRule): string {
  const parts = [`tool ${toolName}`, commandPrefix && `command ${commandPrefix}`, path && `path ${path}`];
  return parts.filter((part) => part !== '').join(', ');
}
