import {
  type BlobRef,
  type EntryBody,
  type FileChange,
  type FileTrail,
  required,
  ToolStatus,
} from '@coppice/protocol';

export function fileChangesOf({ kind }: EntryBody): FileChange[] {
  if (kind?.$case === 'toolResult') return kind.toolResult.fileChanges;
  return kind?.$case === 'leafMove' ? kind.leafMove.fileChanges : [];
}

/** Empty for no file. */
export function versionOf(content: BlobRef | undefined): string {
  return content?.sha256 ?? '';
}

/**
 * Adds an entry's changes to the trails, which are by path. Entries must come in the order of their ids, whatever
 * their branches: there is one set of files, and that is the order in which it changed. `locate` gives the
 * path that a recorded one stands for.
 */
export function extendTrails(
  trails: Map<string, FileTrail>,
  body: EntryBody,
  locate: (path: string) => string,
): void {
  for (const recorded of fileChangesOf(body)) {
    const change = { ...recorded, path: locate(recorded.path) };
    // An import has neither side if its file had no blobs, or left these out.
    if (!change.before && !change.after) continue;
    const isRewind = body.kind?.$case === 'leafMove';
    const expected = [versionOf(change.after)];
    const isUnknown =
      body.kind?.$case === 'toolResult' && body.kind.toolResult.status === ToolStatus.OUTCOME_UNKNOWN;
    // These were on record before their write, which may have failed, or never begun.
    if (isRewind || isUnknown) expected.push(versionOf(change.before));
    const earlier = trails.get(change.path);
    trails.set(change.path, { change: earlier ? joined(earlier, change, isRewind) : change, expected });
  }
}

function joined(trail: FileTrail, next: FileChange, isRewind: boolean): FileChange {
  const first = required(trail.change, "the trail's change");
  // An edit of the first version holds nothing of what came between. A rewind may bring any of it back.
  const startsAfresh = !isRewind && versionOf(next.before) === versionOf(first.before);
  const follows = trail.expected.includes(versionOf(next.before));
  const editedBetween = next.editedBetween || (!startsAfresh && (first.editedBetween || !follows));
  const mayHoldSecret = first.mayHoldSecret || next.mayHoldSecret;
  return { ...first, after: next.after, editedBetween, mayHoldSecret };
}
