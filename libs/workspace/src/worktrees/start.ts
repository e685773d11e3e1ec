// Begins worktrees: a branch and a record for each. Their folders are checked out later, one at a time.
import { mkdir, realpath } from 'node:fs/promises';
import { basename, join, relative, resolve } from 'node:path';
import {
  type ApprovalRule,
  CoppiceError,
  type EarlierFile,
  type Placement,
  ProblemCode,
  type StartWorktreesRequest,
  type WantedWorktree,
  Worktree,
} from '@coppice/protocol';
import { isWithin } from '@coppice/tools';
import { asGitPath, type Git, joinPaths } from '../git/git';
import { type Checkout, type FilesNow, NESTED_REPOSITORY, refusal } from './checkout';
import { deniedBy, isSecretPath } from './privacy';
import { readRecord, recordFolder, saveRecord, type WorktreeRecord } from './record';

const BRANCH_PREFIX = 'coppice/';
const MAX_SLUG_CHARACTERS = 32;
const MAX_NAME_BYTES = 100;

type FirstCommits = Pick<WorktreeRecord, 'tip' | 'base' | 'arrival'>;

export interface Start extends Pick<StartWorktreesRequest, 'worktrees' | 'earlierFiles' | 'onlyCheck'> {
  /** The checkout that they begin as, and the session's directory in it, after symlinks. */
  readonly origin: Checkout;
  readonly cwd: string;
  /** See Session.project. */
  readonly project: string;
  readonly deny: readonly ApprovalRule[];
  readonly homeDir: string;
  /** Where the host keeps worktrees. */
  readonly folder: string;
  /** The record of the origin, if that is a worktree whose source and unlanded work these take over. */
  readonly forkOf: WorktreeRecord | undefined;
  /** In place of the origin's files. */
  readonly beginWith?: (files: FilesNow) => Promise<FirstCommits>;
}

/** A worktree that has begun already is returned as it is, so a repeat is harmless. */
export async function startWorktrees(start: Start): Promise<Placement[]> {
  const { origin, cwd, forkOf } = start;
  await origin.checkUsable(cwd);
  if (isWithin(origin.top, start.folder))
    throw refusal(
      `Worktrees are kept in ${start.folder}, which is inside the repository ${origin.top}. Work without one.`,
    );
  const folderOf = ({ id }: WantedWorktree): string => recordFolder(origin.commonDir, id);
  const records = await Promise.all(start.worktrees.map((wanted) => readRecord(folderOf(wanted))));
  const missing = start.worktrees.filter((_, index) => !records[index]);
  for (const wanted of missing) await checkBranch(origin, branchOf(wanted));
  if (start.onlyCheck) return [];
  if (missing.length === 0) return records.flatMap((record) => record?.placement ?? []);

  const isDenied = await deniedBy(start.deny, { ...start, top: origin.top }, origin.git.env);
  const { tip, base, arrival, brought } = await origin.withFilesNow(
    (path) => isDenied(path) || (forkOf?.brought.includes(path) ?? isSecretPath(origin.top, path)),
    async (files) => ({
      ...(await (start.beginWith?.(files) ?? firstCommits(start, files))),
      brought: files.leftOut.filter(({ reason }) => reason !== NESTED_REPOSITORY).map(({ path }) => path),
    }),
  );
  const source = forkOf?.placement.worktree.source ?? origin.top;
  const parent = join(
    start.folder,
    basename(origin.commonDir === join(source, '.git') ? source : start.project),
  );
  await mkdir(parent, { recursive: true, mode: 0o700 });
  for (const wanted of missing) {
    const branch = branchOf(wanted);
    const name = wanted.branch ? nameFrom(branch.slice(BRANCH_PREFIX.length), wanted.id) : basename(branch);
    const path = join(await realpath(parent), name);
    const worktree = Worktree.create({ id: wanted.id, path, branch, source });
    const placement = {
      worktree,
      cwd: join(path, relative(origin.top, cwd)),
      project: start.project,
      attempt: undefined,
    };
    const record: WorktreeRecord = {
      placement,
      homeDir: start.homeDir,
      origin: origin.top,
      brought,
      deny: start.deny,
      tip,
      base,
      firstBase: forkOf?.firstBase ?? base,
      arrival: arrival ?? forkOf?.arrival,
      state: 'absent',
      usedAtMs: Date.now(),
      unresolved: forkOf?.unresolved ?? [],
    };
    // The record comes first: a missing branch is made from it, and a branch without one would be someone else's.
    await saveRecord(folderOf(wanted), record);
    await origin.git.run(['update-ref', '-m', 'Begin a worktree', `refs/heads/${branch}`, tip, '']);
    records[start.worktrees.indexOf(wanted)] = record;
  }
  return records.flatMap((record) => record?.placement ?? []);
}

async function firstCommits(
  { origin, cwd, earlierFiles, forkOf }: Start,
  { git, tree: treeNow }: FilesNow,
): Promise<FirstCommits> {
  const tree = earlierFiles.length > 0 ? await withEarlierFiles(git, origin.top, cwd, earlierFiles) : treeNow;
  const tip = await origin.commitOnHead(tree, 'Uncommitted work when the worktree began');
  if (!forkOf || tree === treeNow || forkOf.base === forkOf.firstBase)
    return { tip, base: forkOf?.base ?? tip };

  // The earlier files lack what has since landed, or been merged from the source. From the present base, a landing
  // would take that out of the source.
  const rewound = (await git.diffTrees(treeNow, tree)).filter(
    ({ before, after }) => (before ?? after)?.kind !== 'folder',
  );
  await git.run(['read-tree', forkOf.base]);
  await git.resetIndex(
    rewound.map(({ path }) => path),
    forkOf.firstBase,
  );
  const base = await git.commitTree(await git.text(['write-tree']), [forkOf.base], 'The base of a fork');
  // The base is made a parent of the tip, so that git's gc keeps it.
  return { base, tip: await origin.commitAsUser(tree, [tip, base], 'Begin a fork') };
}

function branchOf({ id, branch, title }: WantedWorktree): string {
  if (branch === '') return BRANCH_PREFIX + nameFrom(title, id);
  return branch.startsWith(BRANCH_PREFIX) ? branch : BRANCH_PREFIX + branch;
}

function nameFrom(title: string, id: string): string {
  const words =
    title
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  const slug = words.filter((_, index) => words.slice(0, index + 1).join('-').length <= MAX_SLUG_CHARACTERS);
  return [...slug, id.slice(0, 8)].join('-');
}

async function checkBranch({ git }: Checkout, branch: string): Promise<void> {
  const ref = `refs/heads/${branch}`;
  const isValid =
    Buffer.byteLength(branch) <= MAX_NAME_BYTES &&
    !ref.includes('\0') &&
    (await git.ask(['check-ref-format', ref])) !== undefined;
  if (!isValid) {
    const message = `${JSON.stringify(branch.slice(0, MAX_NAME_BYTES))} can't name a git branch. Use up to ${MAX_NAME_BYTES - BRANCH_PREFIX.length} letters, digits, - and /.`;
    throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, message);
  }
  // Git can't have both `a` and `a/b`, and on some file systems not both `a` and `A`.
  const names = (
    await git.text(['for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads/coppice'])
  ).split('\n');
  const taken = names.find(
    (name) =>
      isWithin(name.toLowerCase() || '.', branch.toLowerCase()) ||
      isWithin(branch.toLowerCase(), name.toLowerCase()),
  );
  if (taken === undefined) return;
  const advice =
    taken === 'coppice' ? 'Rename it, since the names of all worktrees begin so.' : 'Choose another name.';
  throw new CoppiceError(
    ProblemCode.CONFLICT,
    `The branch ${taken} exists, so ${branch} can't be made. ${advice}`,
  );
}

/** Returns the tree of the index, with these files in it. Secret, ignored and outside files are passed over. */
async function withEarlierFiles(
  git: Git,
  top: string,
  cwd: string,
  files: readonly EarlierFile[],
): Promise<string> {
  const inside = files.filter(({ path }) => isWithin(top, resolve(cwd, path)));
  const nameOf = ({ path }: EarlierFile): string => relative(top, resolve(cwd, path));
  const ignored =
    (await git
      .ask(['check-ignore', '-z', '--stdin'], inside.map((each) => `${nameOf(each)}\0`).join(''))
      .catch(() => '')) ?? '';
  const isIgnored = new Set(ignored.split('\0'));
  const entries: string[] = [];
  for (const earlier of inside) {
    const { file } = earlier;
    if (!file || isIgnored.has(nameOf(earlier)) || isSecretPath(top, nameOf(earlier))) continue;
    const filters = file.isLink ? '--no-filters' : `--path=${nameOf(earlier)}`;
    const id = await git.text(['hash-object', '-w', '--stdin', filters], Buffer.from(file.content));
    const mode = file.isLink ? '120000' : file.mode & 0o100 ? '100755' : '100644';
    entries.push(`${mode} ${id}\t${asGitPath(nameOf(earlier))}`);
  }
  await git.updateIndex(
    inside.filter(({ file }) => !file).map((each) => asGitPath(nameOf(each))),
    [],
  );
  await git.run(['update-index', '--add', '--replace', '-z', '--index-info'], joinPaths(entries));
  return git.text(['write-tree']);
}
