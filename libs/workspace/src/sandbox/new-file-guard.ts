// Linux can lock only a path that exists, and placeholders would litter the project. So a guarded name that a command
// makes is moved out of the project as it appears.
import { randomUUID } from 'node:crypto';
import {
  chmod,
  copyFile,
  cp,
  lstat,
  mkdir,
  mkdtemp,
  readlink,
  realpath,
  rename,
  rm,
  symlink,
} from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { describeError } from '@coppice/protocol';
import { isWithin } from '@coppice/tools';
import { hasErrorCode } from '../files/place';
import { openReadOnlyGit } from '../git/read-only';
import type { CallScope } from '../toolbox-contract';
import { Authorship, bornAtMs, type Look } from './authorship';
import type { SessionNetwork } from './backend';
import type { GuardedQuery } from './file-rules';
import { type FolderIndex, type Listed, MAX_FOLDERS } from './folder-index';

/** A build changes thousands of names, so changes are checked in batches. */
const GATHER_MS = 10;
/** For what no watch reports: a file that is filled, or a folder for which the system had no watch left. */
const LOOK_AGAIN_MS = 1000;
/** A file's time comes from a coarser clock than `Date.now()`. */
const CLOCK_SLACK_MS = 20;

export interface GuardOptions {
  readonly index: FolderIndex;
  readonly query: GuardedQuery;
  readonly network: SessionNetwork;
  /** What the query found before the command began. */
  readonly before: readonly Listed[];
  /** Where what is moved out is kept. */
  readonly keepIn: string;
  /** For git. */
  readonly env: CallScope['env'];
  readonly isJob: boolean;
  /** It changes whenever the command writes to a file. */
  readonly writtenBytes: () => Promise<number>;
  readonly onNote: (note: string) => void;
}

/** Who is changing a path now: a call that the user has allowed to, or a command with a guard of its own. */
type Author = 'approved' | 'guarded' | undefined;

/** The guards of all running commands. */
export class NewFileGuards {
  readonly #guards = new Set<NewFileGuard>();
  /** The paths that calls are changing now, with the user's approval or under a guard of their own. */
  readonly #changing = new Set<{ readonly paths: readonly string[]; readonly isApproved: boolean }>();
  /** The identities of what was moved out. Only a person can bring one back. */
  readonly #movedOut = new Set<string>();

  /** Returns what to call once the command's processes have ended. */
  async start(options: GuardOptions): Promise<() => Promise<void>> {
    const before = await Promise.all(
      options.before.map(async (entry) => {
        const [target, identity] = await Promise.all([targetOf(entry), identityOf(entry.path)]);
        return { ...entry, target, identity };
      }),
    );
    const guard = new NewFileGuard(options, before, this.#movedOut, (path) => this.#authorOf(path));
    const changing = { paths: options.isJob ? [] : [options.index.root], isApproved: false };
    this.#guards.add(guard);
    this.#changing.add(changing);
    return async () => {
      await guard.finish();
      this.#guards.delete(guard);
      this.#changing.delete(changing);
    };
  }

  async check(): Promise<void> {
    await Promise.all([...this.#guards].map((guard) => guard.check()));
  }

  /** A guarded file that this work makes at or below the paths isn't taken for a sandboxed command's. */
  async whileChanging<Result>(paths: readonly string[], work: () => Promise<Result>): Promise<Result> {
    const changing = { paths, isApproved: true };
    await this.check();
    this.#changing.add(changing);
    try {
      return await work();
    } finally {
      await this.check();
      this.#changing.delete(changing);
    }
  }

  #authorOf(path: string): Author {
    const covering = [...this.#changing].filter(({ paths }) =>
      paths.some((each) => isWithin(each, path) || isWithin(path, each)),
    );
    if (covering.some(({ isApproved }) => isApproved)) return 'approved';
    return covering.length > 0 ? 'guarded' : undefined;
  }
}

interface Known extends Listed {
  readonly target: string;
  readonly identity: string | undefined;
}

/** Watches one writable folder while one command runs. */
class NewFileGuard {
  readonly #id = randomUUID();
  readonly #options: GuardOptions;
  readonly #before: readonly Known[];
  readonly #movedOut: Set<string>;
  readonly #authorOf: (path: string) => Author;
  readonly #authorship: Authorship;
  /** The guarded paths that may stay, each with its target if it is a symlink. */
  readonly #settled: Map<string, string>;
  readonly #startedAtMs = Date.now() - CLOCK_SLACK_MS;
  #lastLook: Look = { startMs: this.#startedAtMs, changeCount: 0 };
  /** Each with the last look that didn't find it. */
  #undecided = new Map<string, Look>();
  readonly #looking = setInterval(() => void this.check(), LOOK_AGAIN_MS).unref();
  #hasEnded = false;
  #gathering: NodeJS.Timeout | undefined;
  #checking: Promise<void> = Promise.resolve();

  constructor(
    options: GuardOptions,
    before: readonly Known[],
    movedOut: Set<string>,
    authorOf: (path: string) => Author,
  ) {
    this.#options = options;
    this.#before = before;
    this.#movedOut = movedOut;
    this.#authorOf = authorOf;
    this.#authorship = new Authorship(options.index.root, this.#startedAtMs, options.writtenBytes);
    this.#settled = new Map(before.map(({ path, target }) => [path, target]));
    options.index.listeners.add(this.#onChange);
    this.#sendOrders();
  }

  check(isLast = false): Promise<void> {
    return (this.#checking = this.#checking.then(() => this.#check(isLast)));
  }

  async finish(): Promise<void> {
    const { index, network } = this.#options;
    clearInterval(this.#looking);
    this.#authorship.close();
    await this.check(true);
    index.listeners.delete(this.#onChange);
    clearTimeout(this.#gathering);
    network.setGuardOrders?.(this.#id, undefined);
  }

  readonly #onChange = (path: string): void => {
    this.#authorship.noteChange(path);
    this.#gathering ??= setTimeout(() => {
      this.#gathering = undefined;
      void this.check();
    }, GATHER_MS);
  };

  #sendOrders(): void {
    const { index, query, keepIn, network } = this.#options;
    network.setGuardOrders?.(this.#id, {
      ...query.patterns,
      root: index.root,
      maxFolders: MAX_FOLDERS,
      settled: [...this.#settled],
      oldBeforeMs: this.#startedAtMs,
      keepIn,
    });
  }

  async #check(isLast: boolean): Promise<void> {
    if (this.#hasEnded) return;
    this.#hasEnded = isLast;
    const { index, keepIn, onNote } = this.#options;
    const [earlierLook, undecided] = [this.#lastLook, this.#undecided];
    const startMs = Date.now() - CLOCK_SLACK_MS;
    const found = await this.#find(isLast);
    this.#lastLook = { startMs, changeCount: this.#authorship.changeCount };
    this.#undecided = new Map();
    let hasSettled = false;
    for (const entry of found) {
      const { path } = entry;
      const target = await targetOf(entry);
      const earlier = this.#settled.get(path);
      if (earlier === target) continue;
      const name = relative(index.root, path);
      const missed = undecided.get(path) ?? earlierLook;
      this.#undecided.set(path, missed);
      try {
        await this.#reopen(path);
        const verdict = await this.#judge(entry, missed, isLast);
        if (verdict === 'move') {
          const kept = await moveOut(path, keepIn);
          const identity = await identityOf(kept);
          if (identity && entry.kind !== 'link') this.#movedOut.add(identity);
          if (earlier) await symlink(earlier, path);
          onNote(
            `A sandboxed command can't create ${name}, so it was moved to ${kept}. If it is the user's own, they can move it back.`,
          );
        }
        if (verdict !== 'keep') continue;
      } catch (error) {
        // The command may have closed a folder just now, so only the last look gives up.
        if (hasErrorCode(error, 'ENOENT') || (!isLast && hasErrorCode(error, 'EACCES'))) continue;
        onNote(
          `${name} appeared while this ran, and couldn't be moved out: ${describeError(error)}. Have the user look at it.`,
        );
      }
      this.#settled.set(path, target);
      hasSettled = true;
    }
    if (hasSettled) this.#sendOrders();
  }

  /** A command may take the rights away from a folder. Tests do so for a moment, so deeper ones wait for its end. */
  async #find(isLast: boolean): Promise<Listed[]> {
    const { index, query } = this.#options;
    const found = await index.find(query);
    const closed = [...index.unlistable].filter(
      (folder) => isLast || ownerOf(join(folder, 'x')).length <= index.root.length,
    );
    const reopened = await Promise.all(closed.map((folder) => this.#reopen(folder)));
    return isLast && reopened.includes(true) ? this.#find(isLast) : found;
  }

  /** Gives the user their rights to the folders on a path, if those changed while the command ran. True if any did. */
  async #reopen(path: string): Promise<boolean> {
    const isAbove = path !== this.#options.index.root && (await this.#reopen(dirname(path)));
    const stats = await lstat(path).catch(() => undefined);
    if (!stats?.isDirectory() || (stats.mode & 0o700) === 0o700 || stats.ctimeMs < this.#startedAtMs)
      return isAbove;
    return chmod(path, stats.mode | 0o700).then(
      () => true,
      () => isAbove,
    );
  }

  async #judge(entry: Listed, missed: Look, isLast: boolean): Promise<'keep' | 'move' | 'undecided'> {
    const { path } = entry;
    const { index, isJob, env } = this.#options;
    const otherAuthor = this.#authorOf(path);
    if (otherAuthor === 'approved' || (await this.#isKnown(entry))) return 'keep';
    if (otherAuthor === 'guarded' && isJob && !isLast) return 'undecided';

    const author = await this.#authorship.of(path, missed);
    if (author === 'person') return 'keep';
    if (author === 'empty' && !isLast) return 'undecided';
    // Tests and tools make repositories in new folders and remove them again, which a move would break.
    const owner = ownerOf(path);
    const isInNewFolder =
      owner.length > index.root.length && bornAtMs(await lstat(owner)) >= this.#startedAtMs;
    if (isInNewFolder && !isJob && !isLast) return 'undecided';
    return (await isKnownToGit(index.root, path, env)) ? 'keep' : 'move';
  }

  /** Whether it was in the project when the command began, or a person has brought it back. */
  async #isKnown({ path }: Listed): Promise<boolean> {
    const identity = await identityOf(path);
    const known = identity && this.#before.find((each) => each.identity === identity);
    // The command can't rename what is locked, which all but a symlink is.
    if (identity && (this.#movedOut.has(identity) || (known && known.kind !== 'link'))) return true;
    if (!known && !this.#options.index.isPartial) return false;
    const changed = await Promise.all([path, dirname(path)].map((each) => lstat(each)));
    return changed.every(({ ctimeMs }) => ctimeMs < this.#startedAtMs);
  }
}

function targetOf({ path, kind }: Listed): Promise<string> | string {
  return kind === 'link' ? readlink(path).catch(() => '') : '';
}

/** The same after a rename, and never that of a later file. */
async function identityOf(path: string): Promise<string | undefined> {
  const stats = await lstat(path, { bigint: true }).catch(() => undefined);
  return stats?.birthtimeNs ? `${stats.dev} ${stats.ino} ${stats.birthtimeNs}` : undefined;
}

/** The folder whose settings these are: for `web/.vscode/tasks.json`, it is `web`. */
function ownerOf(path: string): string {
  return dirname(path).replace(/(\/\.[^/]*)+$/, '');
}

/**
 * Whether the path is in an ignored folder, as a dependency that a build has cloned is, or is just as git has it, as
 * after the user's checkout. No sandboxed command can change what git has.
 */
async function isKnownToGit(root: string, path: string, env: CallScope['env']): Promise<boolean> {
  const name = relative(root, path);
  if (name === '.git') return false;
  try {
    const git = await openReadOnlyGit(root, env, new AbortController().signal);
    const status = (pathspec: string): Promise<string> =>
      git.output('status', [
        '--porcelain',
        '-z',
        '--untracked-files=normal',
        '--ignored',
        '--',
        `:(literal)${pathspec}`,
      ]);
    const [topName = ''] = name.split('/');
    const ignoredFolders = (await status(topName))
      .split('\0')
      .filter((line) => line.startsWith('!! ') && line.endsWith('/'))
      .map((line) => join(git.top, line.slice(3, -1)));
    // `.vscode` is often ignored, and is read all the same.
    if (ignoredFolders.some((folder) => isWithin(folder, ownerOf(path)))) return true;
    const isTracked = (await git.output('log', ['-n1', '--format=%h', '--', `:(literal)${name}`])) !== '';
    return isTracked && (await status(name)) === '';
  } catch {
    return false;
  }
}

/** Returns where it now is. */
async function moveOut(path: string, keepIn: string): Promise<string> {
  // A running command could swap a folder on the way for a symlink, to have one of the user's files moved.
  if ((await realpath(dirname(path))) !== dirname(path)) throw new Error('a symlink leads to it');
  await mkdir(keepIn, { recursive: true, mode: 0o700 });
  const kept = join(await mkdtemp(`${keepIn}/`), basename(path));
  await rename(path, kept).catch(async (error: unknown) => {
    if (!hasErrorCode(error, 'EXDEV')) throw error;
    await cp(path, kept, { recursive: true, verbatimSymlinks: true });
    await rm(path, { recursive: true });
  });
  // The command may still have the file open, or another name for it.
  if ((await lstat(kept)).isFile())
    await copyFile(kept, `${kept}~`).then(
      () => rename(`${kept}~`, kept),
      () => undefined,
    );
  return kept;
}
