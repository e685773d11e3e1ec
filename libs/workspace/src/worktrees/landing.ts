// Moves work between a worktree and its source. Git merges the trees, and only the working files are written.
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { CoppiceError, type FileChange, Landing, ProblemCode } from '@coppice/protocol';
import { changesAnything, nestsWith } from '@coppice/thread';
import { changedFiles, describeFile, type Masker } from '@coppice/tools';
import { type FileVersion, RecordedFile, versionOfFile } from '../files/restore-file';
import { storeChange } from '../files/store-change';
import { asGitPath, GitError, joinPaths, lstatOf, pathAsText, type TreeChange } from '../git/git';
import { Checkout, type FilesNow, refusal } from './checkout';
import type { Transfer } from './record';
import {
  findChangedSince,
  MAX_TRANSFERRED_BYTES,
  reversed,
  transferFiles,
  TransferRefused,
  VersionFolder,
} from './transfer';
import type { HeldWorktree } from './worktree';

const MAX_DIFF_BYTES = 4 * 1024 * 1024;
const MAX_TRIES = 3;
const CONFLICT_MARKER = /^(<{7}|>{7}) [0-9a-f]{40,64}\b/m;

/** Wraps the writing of these files, by which the host keeps them out of other sessions' records. */
export type AroundWrites = (
  top: string,
  changes: readonly FileChange[],
  work: () => Promise<void>,
) => Promise<void>;

interface Plan {
  readonly changes: FileChange[];
  readonly conflicts: string[];
}

export class Landings {
  readonly #held: HeldWorktree;
  readonly #masker: Masker;
  readonly #aroundWrites: AroundWrites;
  readonly #versions: VersionFolder;

  constructor(held: HeldWorktree, masker: Masker, aroundWrites: AroundWrites) {
    this.#held = held;
    this.#masker = masker;
    this.#aroundWrites = aroundWrites;
    this.#versions = new VersionFolder(join(held.folder, 'versions'));
  }

  /** With no id it is a preview. */
  async land(id: string): Promise<Landing> {
    const held = this.#held;
    const source = await this.#source();
    const { tree, leftOut } = await this.#ownFiles(id !== '');
    const plan = await this.#plan(source, async (files) => {
      const merged = await this.#merge(files.tree, tree);
      return { ...merged, conflicts: [...merged.conflicts, ...(await this.#stillUnresolved(tree))] };
    });
    return this.#conclude(id, source.top, plan, leftOut, async () => ({
      base: await held.tip(),
      unresolved: [],
      // A landing of nothing, as after a double click, leaves the one before it to be undone.
      undoable:
        plan.changes.length > 0
          ? { changes: plan.changes, baseBefore: held.record.base }
          : (held.record.undoable ?? null),
    }));
  }

  async undo(id: string): Promise<Landing> {
    const { undoable } = this.#held.record;
    if (!undoable) throw new CoppiceError(ProblemCode.CONFLICT, 'This worktree has no landing to undo.');
    const { top } = await this.#source();
    const changes = undoable.changes.map(reversed);
    const plan = { changes, conflicts: await findChangedSince(top, changes) };
    return this.#conclude(id, top, plan, [], async () => ({ base: undoable.baseBefore, undoable: null }));
  }

  /** Afterwards the worktree holds the source's changes too, so what differs from the source is what will land. */
  async mergeSource(id: string): Promise<Landing> {
    const held = this.#held;
    const source = await this.#source();
    const checkout = await held.open();
    const { tree } = await this.#ownFiles(true);
    const base = await source.withFilesNow(await held.privacyOf(source), (files) =>
      source.commitOnHead(files.tree, 'Uncommitted work in the source'),
    );
    const merged = await this.#merge(tree, await source.treeOf(base));
    const plan = await this.#plan(checkout, async () => ({ tree: merged.tree, conflicts: [] }));
    if (plan.conflicts.length > 0)
      throw refusal(
        `These files of the worktree are in the way of the source's: ${plan.conflicts.join(', ')}.`,
      );
    const unresolved = [...new Set([...merged.conflicts, ...(await this.#stillUnresolved(tree))])];
    const tip = await checkout.commitAsUser(merged.tree, [await held.tip(), base], `Merge ${source.top}`);
    const landing = Landing.create({ conflicts: unresolved });
    const outcome = { base, tip, unresolved, undoable: null, lastAction: { id, landing } };
    await held.update({ transfer: { id, top: checkout.top, changes: plan.changes, outcome } });
    await this.finishTransfer();
    return landing;
  }

  /** Makes the changes that are on record, if there are any. */
  async finishTransfer(): Promise<void> {
    const held = this.#held;
    const { transfer } = held.record;
    if (!transfer) return;
    const { id, top, changes, outcome } = transfer;
    try {
      if (existsSync(top))
        await this.#aroundWrites(top, changes, () => transferFiles(top, changes, this.#versions, id));
      else if (!outcome.tip) throw new TransferRefused(`${top} is gone.`);
    } catch (error) {
      if (!(error instanceof TransferRefused)) throw error;
      await held.update({ transfer: undefined });
      throw new CoppiceError(ProblemCode.CONFLICT, error.message, { cause: error });
    }
    if (outcome.tip) await held.moveBranch(outcome.tip, undefined);
    await held.update({ ...outcome, undoable: outcome.undoable ?? undefined, transfer: undefined });
    // This brings the worktree's index up to date.
    if (outcome.tip) await held.commit('Work beside the merge');
    await this.#dropUnusedVersions();
  }

  async #conclude(
    id: string,
    top: string,
    { changes, conflicts }: Plan,
    leftOut: Landing['leftOut'],
    outcomeOf: () => Promise<Transfer['outcome']>,
  ): Promise<Landing> {
    let diffBytes = 0;
    const files = changedFiles(changes.map((change) => [change])).map((file) => {
      const masker = id === '' && diffBytes < MAX_DIFF_BYTES ? this.#masker : undefined;
      const described = describeFile(file, this.#versions.read, masker);
      diffBytes += Buffer.byteLength(described.diff);
      return described;
    });
    const landing = { files, conflicts: [...new Set(conflicts)].sort(), leftOut };
    if (id === '' || conflicts.length > 0) return this.#dropUnusedVersions().then(() => landing);
    const outcome = { ...(await outcomeOf()), lastAction: { id, landing } };
    await this.#held.update({ transfer: { id, top, changes, outcome } });
    await this.finishTransfer();
    return landing;
  }

  #dropUnusedVersions(): Promise<void> {
    return this.#versions.keepOnly(this.#held.record.undoable?.changes ?? []);
  }

  async #source(): Promise<Checkout> {
    const { source, branch } = this.#held.worktree;
    if (existsSync(join(source, '.git'))) return Checkout.at(source, this.#held.env);
    throw refusal(
      `The checkout ${source} is gone, so nothing can land there. The work is on the branch ${branch}.`,
    );
  }

  /** A worktree whose folder has gone needn't come back for this: its work is on its branch. */
  async #ownFiles(commits: boolean): Promise<{ tree: string; leftOut: Landing['leftOut'] }> {
    const held = this.#held;
    if (held.isCheckedOut && !commits)
      return held.withFilesNow(async ({ tree, leftOut }) => ({
        tree,
        leftOut: await held.changedSinceBrought(leftOut),
      }));
    const leftOut = held.isCheckedOut ? await held.commit('Work since the last turn') : [];
    return { tree: await held.repository.treeOf(await held.tip()), leftOut };
  }

  /** A three-way merge from the base. The tree has conflict markers in the files that are named. */
  async #merge(ours: string, theirs: string): Promise<{ tree: string; conflicts: string[] }> {
    const { git } = this.#held.repository;
    const sides = await Promise.all(
      [ours, theirs].map((tree) => git.commitTree(tree, [this.#held.record.base], 'Side')),
    );
    const options = ['--write-tree', '-z', '--name-only', '--no-messages'];
    const output = await git
      .run(['-c', 'merge.directoryRenames=false', 'merge-tree', ...options, ...sides])
      .catch((error: unknown) => {
        if (error instanceof GitError && error.exitCode === 1 && error.output.length > 0) return error.output;
        throw error;
      });
    const [tree = '', ...paths] = output.toString().split('\0').filter(Boolean);
    return { tree, conflicts: paths.map((path) => path.replace(/~[0-9a-f]{40,64}$/, '')) };
  }

  async #stillUnresolved(tree: string): Promise<string[]> {
    const { repository, record } = this.#held;
    const paths: string[] = [];
    for (const path of record.unresolved) {
      const text = await repository.git.text(['cat-file', 'blob', `${tree}:${path}`]).catch(() => '');
      if (CONFLICT_MARKER.test(text)) paths.push(path);
    }
    return paths;
  }

  /** Finds the changes that give a checkout's files the wanted tree, and keeps both versions of each. */
  async #plan(
    checkout: Checkout,
    want: (files: FilesNow) => Promise<{ tree: string; conflicts: string[] }>,
  ): Promise<Plan> {
    const isPrivate = await this.#held.privacyOf(checkout);
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const plan = await checkout.withFilesNow(isPrivate, async (files) => {
        const { tree, conflicts } = await want(files);
        const inConflict = new Set(conflicts);
        const differences = (await files.git.diffTrees(files.tree, tree)).filter(
          ({ path, before, after }) =>
            [before, after].every((entry) => entry?.kind !== 'folder' && entry?.kind !== 'submodule') &&
            !inConflict.has(pathAsText(path)),
        );
        const found = await this.#readVersions(checkout.top, files, tree, differences);
        // The merge began from the files as they were a moment ago.
        const touched = new Set(
          await files.git.paths(['diff-files', '--name-only', '-z', '--ignore-submodules']),
        );
        for (const { path } of files.leftOut) touched.delete(asGitPath(path));
        if (differences.some(({ path }) => touched.has(path))) return undefined;
        return { changes: found.changes, conflicts: [...conflicts, ...found.conflicts] };
      });
      if (plan) return plan;
    }
    throw new CoppiceError(
      ProblemCode.CONFLICT,
      `The files in ${checkout.top} keep changing. Try again when they are still.`,
    );
  }

  async #readVersions(
    top: string,
    files: FilesNow,
    tree: string,
    differences: readonly TreeChange[],
  ): Promise<Plan> {
    const staging = join(this.#held.folder, 'staging');
    await rm(staging, { recursive: true, force: true });
    try {
      // Git writes them, so that line ends and filters such as LFS apply as in a checkout.
      const git = files.git.with({ GIT_INDEX_FILE: `${staging}-index` });
      const written = differences.filter(({ after }) => after).map(({ path }) => path);
      await git.run(['read-tree', tree]);
      await git.run(['checkout-index', `--prefix=${staging}/`, '-z', '--stdin'], joinPaths(written));

      const nestsWithDeleted = nestsWith(
        differences.filter(({ after }) => !after).map(({ path }) => pathAsText(path)),
      );
      const plan: Plan = { changes: [], conflicts: [] };
      for (const { path: name, before: inTree, after: wanted } of differences) {
        const path = pathAsText(name);
        const read = (folder: string): Promise<FileVersion | undefined> =>
          new RecordedFile(folder, path, MAX_TRANSFERRED_BYTES).read();
        const sizes = [wanted && lstatOf(staging, name), inTree && lstatOf(top, name)].map(
          (stats) => stats?.size ?? 0,
        );
        if (Math.max(...sizes) > MAX_TRANSFERRED_BYTES)
          throw refusal(
            `${path} is over the limit of ${MAX_TRANSFERRED_BYTES / 2 ** 30} GB, so no file was changed.`,
          );
        const tradesPlaces = !inTree && nestsWithDeleted(path);
        const before = tradesPlaces ? undefined : await read(top).catch(() => null);
        const after =
          wanted && withModeOf(await read(staging), before ?? undefined, inTree?.kind !== wanted.kind);
        // Something that git didn't look at is there: an ignored file, a folder, or a file that was left out.
        const isUnseen =
          (before !== undefined && !inTree) || files.leftOut.some((file) => file.path === path);
        if (before === null || (isUnseen && versionOfFile(before) !== versionOfFile(after)))
          plan.conflicts.push(path);
        else
          plan.changes.push(
            await storeChange(this.#versions.save, this.#masker, { path, before, after, newFolders: 0 }),
          );
      }
      return { ...plan, changes: plan.changes.filter(changesAnything) };
    } finally {
      await Promise.all(
        [staging, `${staging}-index`].map((path) => rm(path, { recursive: true, force: true })),
      );
    }
  }
}

/** A file keeps its permissions. Git knows only whether it is executable. */
function withModeOf(
  wanted: FileVersion | undefined,
  old: FileVersion | undefined,
  changesKind: boolean,
): FileVersion | undefined {
  if (!wanted || !old || wanted.isLink || old.isLink) return wanted;
  const executable = wanted.mode & 0o100 ? (old.mode & 0o444) >> 2 : 0;
  return { ...wanted, mode: changesKind ? (old.mode & 0o666) | executable : old.mode };
}
