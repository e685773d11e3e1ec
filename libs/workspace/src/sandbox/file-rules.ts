// What a sandboxed command may read and write, as a list of paths. It comes from the classes of paths and the user's rules.
import { lstat, realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import {
  autorunSources,
  classifyPath,
  isPrivate,
  isWithin,
  type KnownPaths,
  leadsTo,
  regexSourceOf,
} from '@coppice/tools';
import picomatch from 'picomatch';
import {
  escapeGlob,
  GLOB_OPTIONS,
  type Policy,
  policyForTool,
  type Rule,
  splitGlob,
} from '../approval/rules';
import { hasErrorCode } from '../files/place';
import { type FolderIndex, type Listed, type Query, walk } from './folder-index';
import { nestedGitFolders } from './git-folders';
import type { GuardOrders } from './holder';

/** Packages and build output. They are large, and no shell, editor or agent is started in them. */
const UNGUARDED_FOLDERS = new Set(['node_modules', 'site-packages', '__pycache__', '.cache', 'target']);
/** Where programs keep their logins, below the user's home. */
const LOGIN_FOLDERS = ['.', '.config', '.local/share'];

export type FileAccess = 'write' | 'read' | 'none';

/** It holds for all below the path, up to the next rule. With no rule, a path can be read. */
export interface FileRule {
  /** After symlinks. */
  readonly path: string;
  readonly access: FileAccess;
}

export interface FileScope {
  /** The session's directory, and then the other folders that the user lets commands change. After symlinks. */
  readonly writable: readonly string[];
  readonly known: KnownPaths;
  readonly policy: Policy;
}

/** Where two rules have one path, the later of these wins. */
const STRICTNESS: readonly FileAccess[] = ['write', 'read', 'none'];

/** Outer paths first, so that each rule overrides those before it. */
export function inOrder(rules: readonly FileRule[]): FileRule[] {
  return rules.toSorted(
    (a, b) => a.path.length - b.path.length || STRICTNESS.indexOf(a.access) - STRICTNESS.indexOf(b.access),
  );
}

export function ruleFor(path: string, ordered: readonly FileRule[]): FileRule | undefined {
  return ordered.findLast((rule) => isWithin(rule.path, path));
}

export function accessTo(path: string, ordered: readonly FileRule[]): FileAccess {
  return ruleFor(path, ordered)?.access ?? 'read';
}

export function entersFolder(folder: string, known: KnownPaths): boolean {
  return !UNGUARDED_FOLDERS.has(basename(folder)) && classifyPath(`${folder}/`, known) === 'ordinary';
}

export interface GuardedQuery extends Query {
  /** The same, for another process. */
  readonly patterns: Pick<GuardOrders, 'guarded' | 'guardedLinks' | 'skippedNames'>;
}

/** The entries of a writable folder that a command may not make or change. */
export function guardedQuery({ known, policy }: FileScope): GuardedQuery {
  const autorun = autorunSources(known);
  const denied = [...pathDenials('write', policy), ...pathDenials('bash', policy)];
  return {
    key: JSON.stringify([known, denied.map(({ path }) => path)]),
    matches: (entry) =>
      classOf(entry, known) === 'autorun' ||
      // As `.vscode`, a symlink would give its target's `tasks.json` that name.
      (entry.kind === 'link' && leadsTo('autorun', entry.path, known)) ||
      denied.some((rule) => rule.covers(entry.path)),
    patterns: {
      guarded: [autorun.paths, ...denied.map(regexSourceOfRule)].join('|'),
      guardedLinks: autorun.foldersAbove,
      skippedNames: [...UNGUARDED_FOLDERS],
    },
  };
}

function regexSourceOfRule({ path, base }: Rule): string {
  const { glob } = splitGlob(path);
  if (glob === '') return `^${regexSourceOf(base)}$`;
  const below = picomatch.makeRe(escapeGlob(glob), GLOB_OPTIONS).source.slice('^'.length);
  return `^${regexSourceOf(join(base, '/'))}(?:${regexSourceOf(glob)}$|${below})`;
}

/** What a look at the folders has found. */
export interface Found {
  /** By `guardedQuery`. */
  readonly guarded: readonly Listed[];
  /** They may hold anything, so they are hidden. */
  readonly unlistable: readonly string[];
  /** Those of the session's own repository. */
  readonly gitFolders: readonly string[];
}

export async function fileRules(
  scope: FileScope,
  { guarded, unlistable, gitFolders }: Found,
  globs: GlobMatches,
): Promise<FileRule[]> {
  const { writable, known, policy } = scope;
  const unreadable = pathDenials('bash', policy);
  const [logins, nestedGit, hiddenByRule, readOnlyByRule] = await Promise.all([
    findLogins(known),
    nestedGitFolders(guarded),
    globs.covered(unreadable, scope),
    globs.covered(pathDenials('write', policy), scope),
  ]);
  const guardedPaths = guarded.map(({ path }) => path);
  const isDenied = (path: string): boolean => unreadable.some((rule) => rule.covers(path));
  const [hidden, readOnly] = await Promise.all([
    realPaths([
      ...known.ownPaths,
      ...(known.secretPaths ?? []),
      ...logins,
      ...hiddenByRule,
      ...unlistable,
      ...guardedPaths.filter(isDenied),
    ]),
    realPaths([...guardedPaths, ...(known.programPaths ?? []), ...nestedGit, ...readOnlyByRule]),
  ]);
  const rules = inOrder([
    ...writable.map((path) => ({ path, access: 'write' as const })),
    ...hidden.map((path) => ({ path, access: 'none' as const })),
  ]);
  // A skill in Coppice's home brings scripts to run.
  const skills = policyForTool('read', policy)
    .allow.map(({ base }) => base)
    .filter((base) => base !== '' && !isPrivate(classifyPath(base, known)) && !isDenied(base))
    .filter((base) => known.ownPaths.some((own) => isWithin(own, base)));
  // A symlink can lead a guarded name into what is hidden, which mustn't become readable by that.
  const guards = readOnly.filter((path) => accessTo(path, rules) === 'write');
  // They may be in a folder that commands can write, or in the machine's /tmp or /run, which they don't see.
  const repository = gitFolders.filter((path) => accessTo(path, rules) !== 'none');
  return inOrder([
    ...rules,
    ...[...skills, ...guards, ...repository].map((path) => ({ path, access: 'read' as const })),
  ]);
}

/** How long a walk for a glob outside the indexed folders is trusted. */
const WALK_KEEP_MS = 60_000;

/** Finds the paths that deny rules cover, where no index has them. */
export class GlobMatches {
  readonly #walks = new Map<string, Promise<string[]>>();
  readonly #indexOf: (root: string) => FolderIndex | undefined;

  constructor(indexOf: (root: string) => FolderIndex | undefined) {
    this.#indexOf = indexOf;
  }

  async covered(rules: readonly Rule[], scope: FileScope): Promise<string[]> {
    const indexed = scope.writable.filter((root) => this.#indexOf(root));
    const found = rules.map(async (rule) => {
      const { glob } = splitGlob(rule.path);
      if (glob === '') return [rule.base];
      if (indexed.some((root) => isWithin(root, rule.base))) return [];
      return glob.includes('**') ? this.#walkCached(rule, scope) : walkFor(rule, [rule.base], glob);
    });
    return (await Promise.all(found)).flat();
  }

  #walkCached(rule: Rule, { writable, known }: FileScope): Promise<string[]> {
    const places = [...writable, ...known.userHomes];
    // All of a machine is too much, and what a person means to hide is in their own folders.
    const roots = rule.base === '/' ? [...new Set(places)] : [rule.base];
    const key = JSON.stringify([rule.path, roots]);
    const running = this.#walks.get(key);
    if (running) return running;
    const found = walkFor(rule, roots, splitGlob(rule.path).glob);
    this.#walks.set(key, found);
    setTimeout(() => this.#walks.delete(key), WALK_KEEP_MS).unref();
    return found;
  }
}

async function walkFor(rule: Rule, roots: readonly string[], glob: string): Promise<string[]> {
  const depthOf = (path: string): number => path.split('/').length;
  const maxDepth = glob.includes('**') ? Infinity : depthOf(join(rule.base, glob));
  const found = await walk(roots, ({ path, kind }) => {
    if (rule.covers(path)) return 'take';
    const enters = kind === 'folder' && depthOf(path) < maxDepth && !UNGUARDED_FOLDERS.has(basename(path));
    return enters ? 'enter' : undefined;
  });
  return found.map(({ path }) => path);
}

/** A rule with a command denies that command, and says nothing of the files. */
function pathDenials(toolName: 'bash' | 'write', policy: Policy): Rule[] {
  return policyForTool(toolName, policy).deny.filter((rule) => rule.path !== '' && rule.commandPrefix === '');
}

async function findLogins(known: KnownPaths): Promise<string[]> {
  const roots = known.userHomes.flatMap((home) => LOGIN_FOLDERS.map((folder) => join(home, folder)));
  const found = await walk(roots, (entry) => {
    if (classOf(entry, known) === 'secret') return 'take';
    const isOnTheWay = entry.kind !== 'file' && leadsTo('secret', entry.path, known);
    return isOnTheWay && !roots.includes(entry.path) ? 'enter' : undefined;
  });
  return found.map(({ path }) => path);
}

function classOf({ path, kind }: Listed, known: KnownPaths): ReturnType<typeof classifyPath> {
  return classifyPath(kind === 'folder' ? `${path}/` : path, known);
}

/** Of those that exist. A history that is turned off leads to /dev/null. */
async function realPaths(paths: readonly string[]): Promise<string[]> {
  const real = await Promise.all([...new Set(paths)].map(realOrClosed));
  return [...new Set(real)].filter((path): path is string => path !== undefined && !isWithin('/dev', path));
}

/** One command could close a folder and the next open it again, so such a folder stands for what is in it. */
async function realOrClosed(path: string): Promise<string | undefined> {
  try {
    return await realpath(path);
  } catch (error) {
    const isRefused = (failure: unknown): boolean => hasErrorCode(failure, 'EACCES');
    const isInClosed = isRefused(error) && (await lstat(path).then(() => false, isRefused));
    return isInClosed ? realOrClosed(dirname(path)) : undefined;
  }
}
