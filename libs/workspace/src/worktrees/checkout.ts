// A checkout of a git repository: a person's own, or a worktree of Coppice's.
import { randomUUID } from 'node:crypto';
import { copyFile, realpath, rename, rm, stat, utimes } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Environment } from '@coppice/profile';
import { CoppiceError, describeError, type LeftOutFile, ProblemCode } from '@coppice/protocol';
import { classifyPath } from '@coppice/tools';
import { HOLDS_SECRETS } from '../changes/change-index';
import { unlessMissing } from '../files/place';
import {
  AUTHORED_BY_COPPICE,
  Git,
  type GitPath,
  isTextPath,
  lstatOf,
  pathAsText,
  type StatusEntry,
} from '../git/git';

/** Hosting services refuse a branch with a larger file. */
export const MAX_COMMITTED_BYTES = 100 * 1024 * 1024;
export const NESTED_REPOSITORY = 'it is a repository of its own';
/** `git merge-tree --write-tree` came with this version. */
const MIN_GIT_VERSION = { major: 2, minor: 38 };

export function refusal(message: string, cause?: unknown): CoppiceError {
  return new CoppiceError(ProblemCode.WORKTREE_REFUSED, message, { cause });
}

export function isSecretPath(top: string, path: string): boolean {
  return classifyPath(join(top, path), { userHomes: [], ownPaths: [] }) === 'secret';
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
    return new Checkout(Git.in(top, env), top, gitDir, await realpath(resolve(real, commonDir)));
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
    const entries = await this.git.paths(['ls-files', '--stage', '-z']);
    for (const entry of entries.filter((each) => each.startsWith('160000 '))) {
      const path = pathAsText(entry.slice(entry.indexOf('\t') + 1));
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
   * Takes the working files as a tree, untracked ones included, and leaves the checkout's index as it is. A change to
   * a tracked file of secrets is left out too if `isPrivate` says so.
   */
  async withFilesNow<Result>(
    isPrivate: (path: string) => boolean,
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
      const leftOut: LeftOutFile[] = [];
      for (const entry of (await git.status()).filter(({ isUnstaged }) => isUnstaged)) {
        const reason = this.#whyLeftOut(entry, isPrivate);
        if (reason) leftOut.push({ path: pathAsText(entry.path), reason });
        else (entry.isDeleted ? removed : added).push(entry.path);
      }
      await git.updateIndex(removed, added);
      const tree = await git.text(['write-tree']);
      return await use({ tree, leftOut, git, adoptIndex: () => rename(copy, index) });
    } finally {
      await rm(copy, { force: true });
    }
  }

  #whyLeftOut({ path, isTracked, isDeleted }: StatusEntry, isPrivate: (path: string) => boolean): string {
    if (isDeleted) return '';
    if (path.endsWith('/')) return NESTED_REPOSITORY;
    const name = pathAsText(path);
    if (isSecretPath(this.top, name) && (!isTracked || isPrivate(name))) return HOLDS_SECRETS;
    if (isTracked) return '';
    if (!isTextPath(path)) return "its name isn't UTF-8";
    const isLarge = (lstatOf(this.top, path)?.size ?? 0) > MAX_COMMITTED_BYTES;
    return isLarge ? `it is over ${MAX_COMMITTED_BYTES / 2 ** 20} MB` : '';
  }
}
