// A checkout of a git repository: a person's own, or a worktree of Coppice's.
import { randomUUID } from 'node:crypto';
import { copyFile, readdir, realpath, rename, rm, stat, utimes } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Environment } from '@coppice/profile';
import { CoppiceError, describeError, type LeftOutFile, ProblemCode } from '@coppice/protocol';
import { HOLDS_SECRETS } from '../changes/change-index';
import { unlessMissing } from '../files/place';
import {
  AUTHORED_BY_COPPICE,
  Git,
  type GitPath,
  isTextPath,
  joinPaths,
  lstatOf,
  pathAsText,
  type StatusEntry,
} from '../git/git';
import { disabledFilters } from '../git/read-only';
import { type IsPrivate, isSecretPath } from './privacy';

/** Hosting services refuse a branch with a larger file. */
const MAX_COMMITTED_BYTES = 100 * 1024 * 1024;
export const NESTED_REPOSITORY = 'it is a repository of its own';
const KEPT_OUT_OF_GIT = 'its changes are kept out of git';
/** `git merge-tree --write-tree` came with this version. */
const MIN_GIT_VERSION = { major: 2, minor: 38 };
/** These run none of the project's code, as a script, `python -m` or a formatter with plugins would. */
const HARMLESS_FILTER = /^(?:"?(?:\/[\w./-]+\/)?git-(?:lfs|crypt)"?|git lfs) [\w %-]+$|^$/;
const TRUSTED_FILTER_KEY = 'coppice.trustedFilter';

export function refusal(message: string, cause?: unknown): CoppiceError {
  return new CoppiceError(ProblemCode.WORKTREE_REFUSED, message, { cause });
}

/** The files of a checkout at one moment. */
export interface FilesNow {
  readonly tree: string;
  /** The uncommitted files that the tree doesn't have as they are. */
  readonly leftOut: readonly LeftOutFile[];
  /** It has an index of its own, which holds the tree. */
  readonly git: Git;
  /** Makes that index the checkout's. */
  adoptIndex(): Promise<void>;
}

export class Checkout {
  private constructor(
    readonly git: Git,
    /** After symlinks. */
    readonly top: string,
    readonly gitDir: string,
    /** The git directory that all of the repository's checkouts share. */
    readonly commonDir: string,
    /** Git would run them outside the sandbox, among files that an agent wrote, so they are turned off. */
    readonly untrustedFilters: ReadonlySet<string>,
  ) {}

  /** The one that a directory is in. */
  static async at(directory: string, env: Environment): Promise<Checkout> {
    const git = Git.in(directory, env);
    const questions = ['--is-inside-work-tree', '--absolute-git-dir', '--git-common-dir', '--show-cdup'];
    const answer = await git.text(['rev-parse', ...questions]).catch((cause: unknown) => {
      const isPlain = describeError(cause).includes('not a git repository');
      throw refusal(
        isPlain
          ? `${directory} isn't in a git repository, and a worktree needs one. Run \`git init\` there, or work without a worktree.`
          : `The repository of ${directory} can't be used: ${describeError(cause)}`,
        cause,
      );
    });
    const [isInside, gitDir = '', commonDir = '', wayUp = ''] = answer.split('\n');
    if (isInside !== 'true')
      throw refusal(
        `${directory} is a bare repository, or inside a git directory, so it has no files to begin from. Work in a checkout.`,
      );
    const real = await realpath(directory);
    const top = resolve(real, wayUp);
    const filters = await findUntrustedFilters(git, top);
    const keys = [...filters].flatMap((name) =>
      ['clean', 'smudge', 'process', 'required'].map((key) => `filter.${name}.${key}`),
    );
    const safeGit = Git.in(top, env).withSettings(disabledFilters(keys));
    return new Checkout(safeGit, top, gitDir, await realpath(resolve(real, commonDir)), filters);
  }

  /** Throws unless a worktree can begin as this checkout stands, and can land in it. */
  async checkUsable(directory: string): Promise<void> {
    const version = await this.git.text(['version']);
    const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
    if (major < MIN_GIT_VERSION.major || (major === MIN_GIT_VERSION.major && minor < MIN_GIT_VERSION.minor))
      throw refusal(
        `Worktrees need git ${MIN_GIT_VERSION.major}.${MIN_GIT_VERSION.minor} or later, and the workspace host has ${version}.`,
      );
    if (directory !== this.top && (await this.git.ask(['check-ignore', '--', directory])) !== undefined)
      throw refusal(`Git ignores ${directory}, so a worktree wouldn't have its files.`);
    const entries = await this.#listIndex();
    await this.#checkFilters(entries.map(({ path }) => path));
    for (const entry of entries.filter(({ isSubmodule }) => isSubmodule)) {
      const path = pathAsText(entry.path);
      if (await unlessMissing(stat(join(this.top, path, '.git'))))
        throw refusal(
          `${this.top} has the submodule ${path}, whose files a worktree can neither branch nor land. Work without a worktree, or start one inside the submodule.`,
        );
    }
  }

  /** Undefined if there is no such commit, as for the HEAD of a new repository. */
  findCommit(name: string): Promise<string | undefined> {
    return this.git.ask(['rev-parse', '--quiet', '--verify', `${name}^{commit}`]);
  }

  treeOf(commit: string): Promise<string> {
    return this.git.text(['rev-parse', `${commit}^{tree}`]);
  }

  /** The author is the user, if git knows who that is. */
  async commitAsUser(tree: string, parents: readonly string[], message: string): Promise<string> {
    const isKnown = await this.git.run(['var', 'GIT_AUTHOR_IDENT']).then(Boolean, () => false);
    return this.git.commitTree(tree, parents, message, isKnown ? {} : AUTHORED_BY_COPPICE);
  }

  /** A commit with this tree: HEAD, or a new one on top of it. It is on no branch. */
  async commitOnHead(tree: string, message: string): Promise<string> {
    const head = await this.findCommit('HEAD');
    if (head !== undefined && (await this.treeOf(head)) === tree) return head;
    return this.commitAsUser(tree, head === undefined ? [] : [head], message);
  }

  /**
   * Takes the working files as a tree, untracked ones included, and leaves the checkout's index as it is. A new file
   * of secrets is left out, and so is any uncommitted change that `isPrivate`.
   */
  async withFilesNow<Result>(
    isPrivate: IsPrivate,
    use: (files: FilesNow) => Promise<Result>,
  ): Promise<Result> {
    const [index, copy] = [join(this.gitDir, 'index'), join(this.gitDir, `coppice-index-${randomUUID()}`)];
    try {
      const stats = await unlessMissing(stat(index));
      // Git reads a file again if it is as new as the index, so the copy must be no newer.
      if (stats)
        await copyFile(index, copy).then(() => utimes(copy, stats.atime, Math.floor(stats.mtimeMs / 1000)));
      const git = this.git.with({ GIT_INDEX_FILE: copy });
      const removed: GitPath[] = [];
      const added: GitPath[] = [];
      const toUnstage: GitPath[] = [];
      const [entries, leftOut] = await Promise.all([git.status(), this.#findMissedByStatus()]);
      for (const entry of entries) {
        const reason = this.#whyLeftOut(entry, isPrivate);
        if (reason) leftOut.push({ path: pathAsText(entry.path), reason });
        if (reason && entry.isStaged) toUnstage.push(entry.path);
        if (!reason && entry.isUnstaged) (entry.isDeleted ? removed : added).push(entry.path);
      }
      await this.#checkFilters(added);
      await git.resetIndex(toUnstage);
      await git.updateIndex(removed, added);
      const tree = await git.text(['write-tree']);
      return await use({ tree, leftOut, git, adoptIndex: () => rename(copy, index) });
    } finally {
      await rm(copy, { force: true });
    }
  }

  #whyLeftOut({ path, isNew, isDeleted }: StatusEntry, isPrivate: IsPrivate): string {
    if (!isTextPath(path)) return "its name isn't UTF-8";
    if (isDeleted) return '';
    if (path.endsWith('/')) return NESTED_REPOSITORY;
    if (isNew && (lstatOf(this.top, path)?.size ?? 0) > MAX_COMMITTED_BYTES)
      return `it is over ${MAX_COMMITTED_BYTES / 2 ** 20} MB`;
    const name = pathAsText(path);
    if (isSecretPath(this.top, name)) return isNew || isPrivate(name) ? HOLDS_SECRETS : '';
    return isPrivate(name) ? KEPT_OUT_OF_GIT : '';
  }

  /** The submodules that have files, and the changes that git was told to overlook, as with `--assume-unchanged`. */
  async #findMissedByStatus(): Promise<LeftOutFile[]> {
    const missed: LeftOutFile[] = [];
    for (const { path: name, id, isSubmodule, isOverlooked } of await this.#listIndex()) {
      if (!isSubmodule && !(isOverlooked && lstatOf(this.top, name)?.isFile())) continue;
      const path = pathAsText(name);
      const isMissed = isSubmodule
        ? (await unlessMissing(readdir(join(this.top, path))))?.length
        : (await this.git.text(['hash-object', '--', path])) !== id;
      if (isMissed) missed.push({ path, reason: isSubmodule ? NESTED_REPOSITORY : KEPT_OUT_OF_GIT });
    }
    return missed;
  }

  async #listIndex(): Promise<IndexEntry[]> {
    return (await this.git.paths(['ls-files', '--stage', '-v', '-z'])).map((line) => {
      const [tag = '', mode, id = ''] = line.split(' ', 3);
      const path = line.slice(line.indexOf('\t') + 1);
      return { path, id, isSubmodule: mode === '160000', isOverlooked: /[a-zS]/.test(tag) };
    });
  }

  /** Without its filter a file would be checked out wrong, and committed with what the filter hides. */
  async #checkFilters(paths: readonly GitPath[]): Promise<void> {
    if (this.untrustedFilters.size === 0) return;
    const fields = await this.git.paths(['check-attr', '-z', '--stdin', 'filter'], joinPaths(paths));
    const at = fields.findIndex(
      (value, index) => index % 3 === 2 && this.untrustedFilters.has(pathAsText(value)),
    );
    if (at < 0) return;
    const [path, , name] = fields.slice(at - 2).map(pathAsText);
    throw refusal(
      `${path} has the git filter ${name}, which a worktree would run unasked and outside the sandbox. If it runs no code of the project's, allow it: \`git config --add ${TRUSTED_FILTER_KEY} ${name}\`.`,
    );
  }
}

interface IndexEntry {
  readonly path: GitPath;
  readonly id: string;
  readonly isSubmodule: boolean;
  readonly isOverlooked: boolean;
}

async function findUntrustedFilters(git: Git, top: string): Promise<Set<string>> {
  const settings = (await git.text(['config', '--list', '-z'])).split('\0');
  const untrusted = settings.flatMap((setting) => {
    const [, name, command = ''] = /^filter\.([^\n]*)\.(?:clean|smudge|process)\n(.*)$/s.exec(setting) ?? [];
    const isTrusted = settings.includes(`${TRUSTED_FILTER_KEY.toLowerCase()}\n${name}`);
    const isHarmless = HARMLESS_FILTER.test(command) && !command.includes(`${top}/`);
    return name === undefined || isTrusted || isHarmless ? [] : name;
  });
  return new Set(untrusted);
}
