// bubblewrap can protect only a path that exists, and placeholders would litter the project. So a guarded name that
// a command makes is moved out of the project as it appears.
import {
  cp,
  lstat,
  mkdir,
  mkdtemp,
  readdir,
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
import type { FolderIndex, Listed, Query } from './folder-index';

/** A build changes thousands of names, and each needs no look of its own. */
const GATHER_MS = 10;
const SAMPLE_MS = 1000;
/** A file's time comes from a coarser clock than `Date.now()`. */
const CLOCK_SLACK_MS = 20;

export interface GuardOptions {
  readonly index: FolderIndex;
  readonly query: Query;
  /** What the query found before the command began. */
  readonly before: readonly Listed[];
  /** Where what is moved out is kept. */
  readonly keepIn: string;
  /** For git. */
  readonly env: CallScope['env'];
  readonly isJob: boolean;
  /** It changes whenever the command writes to a file. While it doesn't, a new file is the work of a person. */
  writtenBytes(): Promise<number>;
  readonly onNote: (note: string) => void;
}

/** Who is changing a path now: a call that the user has allowed to, or a command with a guard of its own. */
type Author = 'approved' | 'guarded' | undefined;

/** The guards of all running commands. */
export class NewFileGuards {
  readonly #guards = new Set<NewFileGuard>();
  /** The paths that calls are changing now, by the user's leave or under a guard of their own. */
  readonly #changing = new Set<{ readonly paths: readonly string[]; readonly isApproved: boolean }>();

  /** Returns what to call once the command's processes have ended. */
  async start(options: GuardOptions): Promise<() => Promise<void>> {
    const settled = options.before.map(async (entry) => [entry.path, await targetOf(entry)] as const);
    const [targets, identities] = await Promise.all([
      Promise.all(settled),
      Promise.all(options.before.map(identityOf)),
    ]);
    const locked = new Set(identities.filter((identity) => identity !== ''));
    const guard = new NewFileGuard(options, new Map(targets), locked, (path) => this.#authorOf(path));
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

/** Watches one writable folder while one command runs. */
class NewFileGuard {
  readonly #options: GuardOptions;
  readonly #authorOf: (path: string) => Author;
  /** The guarded paths that may stay, each with its target if it is a symlink. */
  readonly #settled: Map<string, string>;
  /** The command can't rename these, so one that turns up under another path was moved by a person. */
  readonly #locked: ReadonlySet<string>;
  readonly #startedAtMs = Date.now() - CLOCK_SLACK_MS;
  /** The last two, oldest first. */
  #samples = [{ atMs: this.#startedAtMs, bytes: 0 }];
  readonly #sampling = setInterval(() => void this.#sample(), SAMPLE_MS).unref();
  #gathering: NodeJS.Timeout | undefined;
  #checking: Promise<void> = Promise.resolve();

  constructor(
    options: GuardOptions,
    settled: Map<string, string>,
    locked: ReadonlySet<string>,
    authorOf: (path: string) => Author,
  ) {
    this.#authorOf = authorOf;
    this.#options = options;
    this.#settled = settled;
    this.#locked = locked;
    options.index.listeners.add(this.#onChange);
  }

  check(isLast = false): Promise<void> {
    return (this.#checking = this.#checking.then(() => this.#check(isLast)));
  }

  finish(): Promise<void> {
    this.#options.index.listeners.delete(this.#onChange);
    clearInterval(this.#sampling);
    clearTimeout(this.#gathering);
    return this.check(true);
  }

  readonly #onChange = (): void => {
    this.#gathering ??= setTimeout(() => {
      this.#gathering = undefined;
      void this.check();
    }, GATHER_MS);
  };

  async #sample(): Promise<void> {
    const sample = { atMs: Date.now(), bytes: await this.#options.writtenBytes() };
    await this.check();
    this.#samples = [...this.#samples.slice(-1), sample];
  }

  async #check(isLast: boolean): Promise<void> {
    const { index, query, onNote } = this.#options;
    for (const entry of await index.find(query)) {
      const { path } = entry;
      const target = await targetOf(entry);
      const earlier = this.#settled.get(path);
      if (earlier === target) continue;
      const name = relative(index.root, path);
      try {
        const verdict = await this.#judge(entry, isLast);
        if (verdict === 'keep') this.#settled.set(path, target);
        if (verdict !== 'move') continue;
        const kept = await moveOut(path, this.#options.keepIn);
        if (earlier) await symlink(earlier, path);
        onNote(`A sandboxed command can't create ${name}, so it was moved to ${kept}.`);
      } catch (error) {
        if (hasErrorCode(error, 'ENOENT')) continue;
        this.#settled.set(path, target);
        onNote(
          `${name} appeared while this ran, and couldn't be moved out: ${describeError(error)}. Have the user look at it.`,
        );
      }
    }
  }

  async #judge(entry: Listed, isLast: boolean): Promise<'keep' | 'move' | 'undecided'> {
    const { path } = entry;
    const { index, isJob, env } = this.#options;
    const otherAuthor = this.#authorOf(path);
    if (otherAuthor === 'approved' || this.#locked.has(await identityOf(entry))) return 'keep';
    if (otherAuthor === 'guarded' && isJob && !isLast) return 'undecided';
    // The index may only now have come to a folder, as in a tree that is over its limit.
    const changed = await Promise.all([path, dirname(path)].map((each) => lstat(each)));
    if (changed.every(({ ctimeMs }) => ctimeMs < this.#startedAtMs)) return 'keep';

    if (isJob || !isLast) {
      const times = await timesOfContent(path);
      // An editor makes a file before it fills it.
      if (times.length === 0) return 'undecided';
      const [since] = this.#samples;
      const isFresh = times.every((writtenAtMs) => writtenAtMs >= (since?.atMs ?? 0));
      if (isFresh && (await this.#options.writtenBytes()) === since?.bytes) return 'keep';
    }
    // Tests and tools make repositories in a project and remove them again, which a move would break.
    const isAtTop = /^(\.[^/]*\/)?[^/]+$/.test(relative(index.root, path));
    if (!isAtTop && !isJob && !isLast) return 'undecided';
    return (await isKnownToGit(index.root, path, env)) ? 'keep' : 'move';
  }
}

function targetOf({ path, kind }: Listed): Promise<string> | string {
  return kind === 'link' ? readlink(path).catch(() => '') : '';
}

/** The same after a rename, and never that of a later file. Empty if unknown, and for a symlink, which can't be locked. */
async function identityOf({ path }: Listed): Promise<string> {
  const stats = await lstat(path, { bigint: true }).catch(() => undefined);
  return stats?.birthtimeNs && !stats.isSymbolicLink()
    ? `${stats.dev} ${stats.ino} ${stats.birthtimeNs}`
    : '';
}

/** When each file at or below the path that isn't empty was written. A symlink counts as old. */
async function timesOfContent(path: string): Promise<number[]> {
  const names = (await lstat(path)).isDirectory() ? await readdir(path, { recursive: true }) : [''];
  const all = await Promise.all(names.map((name) => lstat(join(path, name))));
  return all
    .filter((stats) => !stats.isDirectory() && stats.size > 0)
    .map((stats) => (stats.isFile() ? stats.mtimeMs : 0));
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
    const owner = dirname(path).replace(/(\/\.[^/]*)+$/, '');
    if (ignoredFolders.some((folder) => isWithin(folder, owner))) return true;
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
  return kept;
}
