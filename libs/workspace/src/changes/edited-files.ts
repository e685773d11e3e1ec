// Most calls only change what is in a few files. Writing git's index and a new tree for that takes most of a scan's
// time, so a snapshot lists such files beside its tree, until another kind of change needs a new tree anyway.
import type { Git, GitPath, TreeChange, TreeEntry } from '../git/git';

/** Git compares each path with each file. */
export const MAX_EDITED_FILES = 100;

export interface EditedFile {
  readonly inTree: TreeEntry;
  /** It may be the same. */
  readonly now: TreeEntry;
  /** It changes when the file does. */
  readonly stamp: string;
}

export interface EditedTree {
  readonly tree: string;
  readonly edited: ReadonlyMap<GitPath, EditedFile>;
}

/** Stores the content of these regular files. Undefined unless the tree has each, and of the same kind. */
export async function readEdits(
  git: Git,
  tree: string,
  files: ReadonlyMap<GitPath, { readonly kind: TreeEntry['kind']; readonly stamp: string }>,
): Promise<Map<GitPath, EditedFile> | undefined> {
  const paths = [...files.keys()];
  const [inTrees, ids] = await Promise.all([git.treeEntries(tree, paths), git.storeFiles(paths)]);
  const edits = new Map<GitPath, EditedFile>();
  for (const [index, [path, { kind, stamp }]] of [...files].entries()) {
    const [inTree, id] = [inTrees.get(path), ids[index]];
    if (inTree?.kind !== kind || !id) return undefined;
    edits.set(path, { inTree, now: { kind, id }, stamp });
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
