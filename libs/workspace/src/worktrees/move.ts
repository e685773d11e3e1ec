// Takes a session's files to another host, as git objects on top of a commit that both repositories have.
import { isAbsolute, join, relative } from 'node:path';
import {
  CoppiceError,
  type LeftCheckout,
  type LeftOutFile,
  LIMITS,
  type PackedWork,
  type PackWorkResponse,
  ProblemCode,
} from '@coppice/protocol';
import { isWithin } from '@coppice/tools';
import { type Git, type GitPath, joinPaths, pathAsText } from '../git/git';
import { type Checkout, type FilesNow, refusal } from './checkout';
import { type IsPrivate, isSecretPath } from './privacy';
import type { WorktreeRecord } from './record';
import type { HeldWorktree } from './worktree';

const OBJECT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})$/;

/** For a session that works in the checkout itself. `cwd` is after symlinks. */
export async function packCheckout(
  checkout: Checkout,
  cwd: string,
  host: string,
  isDenied: IsPrivate,
): Promise<PackWorkResponse> {
  const { top } = checkout;
  await checkout.checkUsable(cwd);
  const commit = await checkout.findCommit('HEAD');
  if (commit === undefined) throw noSharedCommit(top);
  const { tip, leftOut } = await checkout.withFilesNow(
    (path) => isDenied(path) || isSecretPath(top, path),
    async (files) => ({
      ...files,
      tip: await checkout.commitOnHead(files.tree, 'Uncommitted work when the session moved'),
    }),
  );
  const leftCheckouts = [{ host, top, base: tip, hasCopyOfWork: true }];
  return pack(checkout.git, { commit, tip, folder: relative(top, cwd), leftCheckouts }, leftOut);
}

export async function packWorktree(held: HeldWorktree, cwd: string, host: string): Promise<PackWorkResponse> {
  const { source: top, path } = held.worktree;
  const { git } = held.repository;
  const leftOut = held.isCheckedOut ? await held.commit('Work since the last turn') : [];
  const tip = await held.tip();
  const { base, arrival } = held.record;
  const head = await held.repository.findCommit('HEAD');
  const shared = head && (await git.ask(['merge-base', tip, head]));
  // This checkout may be behind the one that the session came from.
  const commit =
    arrival && (!shared || (await isAncestor(git, shared, arrival.commit))) ? arrival.commit : shared;
  if (!commit) throw noSharedCommit(top);
  const others = (arrival?.leftCheckouts ?? []).filter((left) => left.host !== host || left.top !== top);
  const leftCheckouts = [...others, { host, top, base, hasCopyOfWork: false }];
  return pack(git, { commit, tip, folder: relative(path, cwd), leftCheckouts }, leftOut);
}

async function pack(
  git: Git,
  work: Omit<PackedWork, 'pack'>,
  leftOut: readonly LeftOutFile[],
): Promise<PackWorkResponse> {
  const { commit, tip, leftCheckouts } = work;
  await refuseLfs(git, commit, tip);
  const revisions = `${[tip, ...leftCheckouts.map(({ base }) => base), `^${commit}`].join('\n')}\n`;
  const sizeBytes = Number(await git.text(['rev-list', '--objects', '--disk-usage', '--stdin'], revisions));
  if (sizeBytes > LIMITS.movedWorkBytes)
    throw new CoppiceError(
      ProblemCode.LIMIT_EXCEEDED,
      `The uncommitted work takes ${Math.ceil(sizeBytes / 2 ** 20)} MB, and a move carries up to ${LIMITS.movedWorkBytes / 2 ** 20}. Commit and push the large files, or have git ignore them.`,
    );
  const packed = await git.run(['pack-objects', '--revs', '--thin', '--stdout', '--quiet'], revisions);
  return { work: { ...work, pack: packed }, leftOut: [...leftOut] };
}

/** Git has only a pointer to such a file. */
async function refuseLfs(git: Git, commit: string, tip: string): Promise<void> {
  const written = (await git.diffTrees(commit, tip)).filter(({ after }) => after && after.kind !== 'folder');
  const fields = await git.paths(
    ['check-attr', '-z', '--stdin', 'filter'],
    joinPaths(written.map(({ path }) => path)),
  );
  const at = fields.findIndex((value, index) => index % 3 === 2 && value === 'lfs');
  if (at >= 0)
    throw refusal(
      `${pathAsText(fields[at - 2] ?? '')} has changed and is kept in Git LFS, so a move can't carry it. Commit and push it first.`,
    );
}

function noSharedCommit(top: string): CoppiceError {
  return refusal(
    `${top} has no commit below the session's work, so no other repository can be the same one. Commit and push first.`,
  );
}

async function isAncestor(git: Git, older: string, newer: string): Promise<boolean> {
  return (await git.ask(['merge-base', '--is-ancestor', older, newer])) !== undefined;
}

/** Returns the session's directory in this checkout. The work comes from another machine, so none of it is trusted. */
export async function checkArrival(checkout: Checkout, named: string, work: PackedWork): Promise<string> {
  const { top } = checkout;
  const { commit, tip, folder, leftCheckouts } = work;
  const cwd = join(top, folder);
  const ids = [commit, tip, ...leftCheckouts.map(({ base }) => base)];
  if (
    !ids.every((id) => OBJECT_ID.test(id)) ||
    isAbsolute(folder) ||
    !isWithin(top, cwd) ||
    /(^|\/)\.git(\/|$)/i.test(folder)
  )
    throw refusal("The other host's description of the work isn't valid.");
  if ((await checkout.findCommit(commit)) === undefined)
    throw refusal(
      `The repository at ${top} lacks the commit ${commit}, which the session's work is built on. Push that commit, fetch it there, and move the session again.`,
    );
  if (!isWithin(named, cwd))
    throw refusal(
      `The session works in ${folder || 'the top folder'} of its repository, and not in ${named}. Name ${cwd}.`,
    );
  return cwd;
}

/** Stores the objects, and returns the commits with which the worktree begins. */
export async function unpack(
  checkout: Checkout,
  files: FilesNow,
  host: string,
  { commit, tip, pack: packed, leftCheckouts }: PackedWork,
): Promise<Pick<WorktreeRecord, 'tip' | 'base' | 'arrival'>> {
  await checkout.git.run(['unpack-objects', '-q', '--strict'], Buffer.from(packed));
  const left = leftCheckouts.find((each) => each.host === host && each.top === checkout.top);
  const base = left ? await baseIn(files, commit, left) : commit;
  // The bases are made parents of the first commit, so that git's gc keeps them.
  const loose: string[] = [];
  for (const each of new Set([base, ...leftCheckouts.map((other) => other.base)]))
    if (!(await isAncestor(checkout.git, each, tip))) loose.push(each);
  const first =
    loose.length > 0
      ? await checkout.commitAsUser(await checkout.treeOf(tip), [tip, ...loose], 'Take the session back')
      : tip;
  return { tip: first, base, arrival: { commit, leftCheckouts } };
}

/** Someone who has handed their changes over may well discard the copy in their checkout. Those files have to land again. */
async function baseIn(
  { git, tree }: FilesNow,
  commit: string,
  { base, hasCopyOfWork }: LeftCheckout,
): Promise<string> {
  if (!hasCopyOfWork) return base;
  const changedIn = async (other: string): Promise<GitPath[]> =>
    (await git.diffTrees(commit, other)).flatMap(({ path, before, after }) =>
      (before ?? after)?.kind === 'folder' ? [] : path,
    );
  const stillChanged = new Set(await changedIn(tree));
  const discarded = (await changedIn(base)).filter((path) => !stillChanged.has(path));
  if (discarded.length === 0) return base;
  await git.run(['read-tree', base]);
  await git.resetIndex(discarded, commit);
  return git.commitTree(await git.text(['write-tree']), [base], 'What the checkout still has of the work');
}
