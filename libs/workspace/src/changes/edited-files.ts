// Most calls only change what is in a few files. Writing git's index and a new tree for that takes most of a scan's
// time, so a snapshot lists such files beside its tree, until another kind of change needs a new tree anyway.
import type { Git, GitPath, TreeChange, TreeEntry } from '../git/git';
import { stampOf, statOf } from './suspects';

/** Each scan looks at all of them, so with more a new tree is quicker. */
export const MAX_EDITED_FILES = 100;

/** What was seen of a regular file just before it was read. */
export interface FileLook {
  readonly kind: TreeEntry['kind'];
  /** It changes when the file does. */
  readonly stamp: string;
  /** It had just changed, so where times are coarse, it may have changed again under the same stamp. */
  readonly wasRecent: boolean;
}

export interface EditedFile extends Omit<FileLook, 'kind'> {
  readonly inTree: TreeEntry;
  /** The same as `inTree` if the edit was undone, or the file only touched. */
  readonly now: TreeEntry;
}

export interface EditedTree {
  readonly tree: string;
  readonly edited: ReadonlyMap<GitPath, EditedFile>;
}

/** Stores the content of these regular files. Undefined unless the tree has each, of the same kind, and none changes meanwhile. */
export async function readEdits(
  git: Git,
  tree: string,
  files: ReadonlyMap<GitPath, FileLook>,
): Promise<Map<GitPath, EditedFile> | undefined> {
  const paths = [...files.keys()];
  const [inTrees, ids] = await Promise.all([git.treeEntries(tree, paths), git.storeFiles(paths)]);
  const edits = new Map<GitPath, EditedFile>();
  for (const [index, [path, { kind, ...look }]] of [...files].entries()) {
    const [inTree, id] = [inTrees.get(path), ids[index]];
    if (inTree?.kind !== kind || !id) return undefined;
    // Git would have read through a symlink that took the file's place.
    const stats = statOf(git.cwd, path);
    if (!stats || stampOf(stats) !== look.stamp) return undefined;
    edits.set(path, { ...look, inTree, now: { kind, id } });
  }
  return edits;
}

/** What `Git.diffTrees` would give if both had their edits in their trees, but for the folders above an edited file. */
export async function diffEditedTrees(
  git: Git,
  before: EditedTree,
  after: EditedTree,
): Promise<TreeChange[]> {
  const ofTrees = before.tree === after.tree ? [] : await git.diffTrees(before.tree, after.tree);
  const edited = new Map([...before.edited, ...after.edited]);
  const isOfEdited = (change: TreeChange): boolean =>
    edited.has(change.path) && (change.before ?? change.after)?.kind !== 'folder';
  const differing = new Map(ofTrees.filter(isOfEdited).map((change) => [change.path, change]));
  const ofEdits = [...edited].map(([path, { inTree }]): TreeChange => {
    const inTrees = differing.get(path) ?? { before: inTree, after: inTree };
    return {
      path,
      before: before.edited.get(path)?.now ?? inTrees.before,
      after: after.edited.get(path)?.now ?? inTrees.after,
    };
  });
  return [
    ...ofTrees.filter((change) => !isOfEdited(change)),
    ...ofEdits.filter(({ before, after }) => before?.id !== after?.id || before?.kind !== after?.kind),
  ].sort((one, other) => (one.path < other.path ? -1 : Number(one.path > other.path)));
}
