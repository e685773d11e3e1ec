// One worktree: its folder, its branch and its record. The caller holds its lock.
import { constants, existsSync } from 'node:fs';
import { cp, lstat, mkdir, readFile, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Environment } from '@coppice/profile';
import { describeError, type LeftOutFile, type Worktree } from '@coppice/protocol';
import { KeyedMutex } from '@coppice/runtime';
import { HOLDS_SECRETS } from '../changes/change-index';
import { locate, nameOfOpen, openUnmoved, unlessMissing } from '../files/place';
import { Git, pathAsText } from '../git/git';
import { Checkout, type FilesNow, NESTED_REPOSITORY, refusal } from './checkout';
import { deniedBy, type IsPrivate, isSecretPath } from './privacy';
import { readRecord, recordFolder, saveRecord, type WorktreeRecord } from './record';

const INCLUDE_FILE = '.worktreeinclude';
/** Git holds a branch's lock for a moment. One that is this old was left by a process that was killed. */
const STALE_LOCK_MS = 10_000;

/** By repository. Git reads its notes of all worktrees as it adds or removes one, and fails on one that is half written. */
const registryLocks = new KeyedMutex();

export class HeldWorktree {
  #record: WorktreeRecord;
  #checkout: Checkout | undefined;

  private constructor(
    /** Any checkout of its repository. */
    readonly repository: Checkout,
    /** The folder that holds its record. */
    readonly folder: string,
    record: WorktreeRecord,
    readonly env: Environment,
  ) {
    this.#record = record;
  }

  static async find(
    { id, path, source, branch }: Pick<Worktree, 'id' | 'path' | 'source' | 'branch'>,
    env: Environment,
  ): Promise<HeldWorktree> {
    // A source that is itself a worktree may have been removed.
    for (const top of [source, path].filter((each) => existsSync(join(each, '.git')))) {
      // A worktree's `.git` leads nowhere once its repository has been moved.
      const repository = await Checkout.at(top, env).catch((error: unknown) => {
        if (top === source) throw error;
      });
      if (!repository) continue;
      const folder = recordFolder(repository.commonDir, id);
      const record = await readRecord(folder);
      if (record) return new HeldWorktree(repository, folder, record, env);
    }
    throw refusal(
      `The repository at ${source} is gone, or isn't the one that had the branch ${branch}. Put it back, or give the session another directory with \`coppice session move\`.`,
    );
  }

  get record(): WorktreeRecord {
    return this.#record;
  }

  get worktree(): Worktree {
    return this.#record.placement.worktree;
  }

  get isCheckedOut(): boolean {
    return this.#record.state !== 'absent' && existsSync(this.worktree.path);
  }

  async update(fields: Partial<WorktreeRecord>): Promise<void> {
    const record = { ...this.#record, ...fields };
    await saveRecord(this.folder, record);
    this.#record = record;
  }

  /** The branch is made again if it was deleted. */
  async tip(): Promise<string> {
    const { branch, source } = this.worktree;
    const found = await this.repository.findCommit(`refs/heads/${branch}`);
    if (found !== undefined) return found;
    if ((await this.repository.findCommit(this.#record.tip)) === undefined)
      throw refusal(
        `The branch ${branch} was deleted, and git no longer has its commits. Go on in the checkout: \`coppice session move ID ${source}\`.`,
      );
    await this.moveBranch(this.#record.tip, '');
    return this.#record.tip;
  }

  /** `from` is the commit that it must be at; empty if it mustn't exist, and undefined for any. */
  async moveBranch(to: string, from: string | undefined): Promise<void> {
    const ref = `refs/heads/${this.worktree.branch}`;
    const lock = join(this.repository.commonDir, `${ref}.lock`);
    const lockedAtMs = (await unlessMissing(stat(lock)))?.mtimeMs ?? Infinity;
    if (Date.now() - lockedAtMs > STALE_LOCK_MS) await rm(lock, { force: true });
    await this.repository.git.run([
      'update-ref',
      '-m',
      'Coppice',
      ref,
      to,
      ...(from === undefined ? [] : [from]),
    ]);
    await this.update({ tip: to });
  }

  /** Checks it out from its branch, unless it is there. */
  async open(): Promise<Checkout> {
    if (!this.isCheckedOut) await this.#checkOut();
    const { path, branch } = this.worktree;
    const checkout = (this.#checkout ??= await Checkout.at(path, this.env).catch(() => undefined));
    if (checkout?.top === path && checkout.commonDir === this.repository.commonDir) return checkout;
    throw refusal(
      `${path} is no longer a git worktree. Move that folder away, and it is checked out again from ${branch}.`,
    );
  }

  async withFilesNow<Result>(use: (files: FilesNow) => Promise<Result>): Promise<Result> {
    const checkout = await this.open();
    return checkout.withFilesNow(await this.privacyOf(checkout), use);
  }

  /** In the worktree, a change to a committed file of secrets is the session's work. In the source it is private. */
  async privacyOf({ top }: Checkout): Promise<IsPrivate> {
    const { brought, deny, placement } = this.#record;
    const isDenied = await deniedBy(deny, { ...placement, top: this.worktree.path }, this.env);
    const isOwn = top === this.worktree.path;
    return (path) => isDenied(path) || (isOwn ? brought.includes(path) : isSecretPath(top, path));
  }

  /** Commits its files if they differ from its branch, whatever it has checked out. Returns what the branch can't hold. */
  async commit(message: string): Promise<LeftOutFile[]> {
    const checkout = await this.open();
    const tip = await this.tip();
    return this.withFilesNow(async (files) => {
      if (files.tree !== (await checkout.treeOf(tip)))
        await this.moveBranch(await checkout.commitAsUser(files.tree, [tip], message), tip);
      if (await this.isOnBranch(checkout)) await files.adoptIndex();
      return this.changedSinceBrought(files.leftOut);
    });
  }

  /** False once someone has switched the worktree to another branch. Its index is then theirs. */
  async isOnBranch({ git }: Checkout): Promise<boolean> {
    return (await git.ask(['symbolic-ref', '--quiet', 'HEAD'])) === `refs/heads/${this.worktree.branch}`;
  }

  /** Leaves out the files that the source or the origin has just the same. */
  async changedSinceBrought(files: readonly LeftOutFile[]): Promise<LeftOutFile[]> {
    const changed: LeftOutFile[] = [];
    for (const file of files) {
      const copies = [this.worktree.source, this.#record.origin].map((top) => join(top, file.path));
      const own = join(this.worktree.path, file.path);
      const same = await Promise.all(copies.map((copy) => isSameFile(own, copy)));
      if (file.reason === NESTED_REPOSITORY || !same.includes(true)) changed.push(file);
    }
    return changed;
  }

  /** What a removal would lose, once all else is on the branch. Ignored files count only if they hold secrets. */
  async findUnsaved(): Promise<LeftOutFile[]> {
    const { git, top } = await this.open();
    const ignored = await git.paths([
      'ls-files',
      '-z',
      '--others',
      '--ignored',
      '--exclude-standard',
      '--directory',
    ]);
    const secrets = ignored.map(pathAsText).filter((path) => !path.endsWith('/') && isSecretPath(top, path));
    const leftOut = await this.withFilesNow(async (files) => files.leftOut);
    return this.changedSinceBrought([
      ...leftOut,
      ...secrets.map((path) => ({ path, reason: HOLDS_SECRETS })),
    ]);
  }

  /** Its work stays on its branch. */
  async remove(): Promise<void> {
    if (this.isCheckedOut) await this.commit('Work that was uncommitted when the worktree was removed');
    await this.#clearFolder();
  }

  /** Removes its branch and its record too. It is for one that no session has had. */
  async erase(): Promise<void> {
    await this.#clearFolder();
    await this.repository.git.run([
      'update-ref',
      '-d',
      `refs/heads/${this.worktree.branch}`,
      this.#record.tip,
    ]);
    await rm(this.folder, { recursive: true, force: true });
  }

  async #clearFolder(): Promise<void> {
    const { path } = this.worktree;
    // First, so that what a crash leaves of the folder is never committed.
    await this.update({ state: 'absent' });
    this.#checkout = undefined;
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
    // Git's own note of it, if there is one. `git worktree prune` would take those of the user's worktrees too.
    await this.#register('remove', '--force', '--force', path).catch(() => undefined);
  }

  #register(...args: string[]): Promise<unknown> {
    const { git, commonDir } = this.repository;
    return registryLocks.runExclusive(commonDir, () => git.inGitDir(commonDir).run(['worktree', ...args]));
  }

  async #checkOut(): Promise<void> {
    const { path, branch } = this.worktree;
    await this.#clearFolder();
    await this.tip();
    try {
      await this.#register('add', '--quiet', '--no-checkout', path, branch);
      const { git } = await Checkout.at(path, this.env);
      await git.run(['read-tree', '--reset', '-u', '--no-recurse-submodules', 'HEAD']);
    } catch (cause) {
      throw refusal(`The worktree of ${branch} can't be checked out. ${describeError(cause)}`, cause);
    }
    await this.#bringFiles();
    // Git has no empty folders, and the session's may be one.
    await mkdir(this.#record.placement.cwd, { recursive: true });
    await this.update({ state: 'checked-out' });
  }

  async #bringFiles(): Promise<void> {
    const { path: top, source } = this.worktree;
    const from = existsSync(this.#record.origin) ? this.#record.origin : source;
    const patterns = join(from, INCLUDE_FILE);
    const git = Git.in(from, this.env);
    const listing = ['ls-files', '-z', '--others', '--ignored', `--exclude-from=${patterns}`];
    const included = existsSync(patterns) ? (await git.paths(listing)).map(pathAsText) : [];
    const isNew = (path: string): boolean => !path.endsWith('/') && !existsSync(join(top, path));
    for (const path of [...this.#record.brought, ...included.filter(isNew)]) {
      const target = join(top, path);
      // The branch may have a symlink in that folder's place, which could lead anywhere.
      if ((await locate(dirname(target), { cwd: top, home: undefined })).real !== dirname(target)) continue;
      await copyUnlessMoved(join(from, path), target);
    }
  }
}

/** By now a command may have put a symlink in the place of the file's folder, to what the sandbox hides from it. */
async function copyUnlessMoved(path: string, target: string): Promise<void> {
  const folder = await openUnmoved(dirname(path), constants.O_RDONLY | constants.O_DIRECTORY).catch(
    () => undefined,
  );
  if (!folder) return;
  const options = { verbatimSymlinks: true, mode: constants.COPYFILE_FICLONE, preserveTimestamps: true };
  const held = join(nameOfOpen(folder) ?? dirname(path), basename(path));
  await unlessMissing(cp(held, target, options)).finally(() => folder.close());
}

/** A large file is known by its size and its time, which a copy keeps. */
async function isSameFile(one: string, other: string): Promise<boolean> {
  const [first, second] = await Promise.all([one, other].map((path) => unlessMissing(lstat(path))));
  if (!first || first.size !== second?.size) return false;
  if (Math.abs(first.mtimeMs - second.mtimeMs) < 1) return true;
  const read = (path: string): Promise<Buffer> => readFile(path);
  return (
    first.isFile() && second.isFile() && first.size < 2 ** 20 && (await read(one)).equals(await read(other))
  );
}
