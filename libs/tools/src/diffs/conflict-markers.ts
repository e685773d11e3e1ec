// `session land --resolve` writes conflict markers into a worktree. They are no session's work, and neither is their removal.

/** Coppice's merge names each side by a commit's id, which sets its markers apart from those of a person's merge. */
const START = /^<{7} [0-9a-f]{40,64}\b/;
const ANY_START = new RegExp(START, 'm');

export function hasConflictMarkers(file: Buffer): boolean {
  return file.includes('<<<<<<< ') && ANY_START.test(file.toString('latin1'));
}

/** The lines of both sides stay. Those of the base, which git adds in the style diff3, go. */
export function withoutConflictMarkers(file: Buffer): Buffer {
  let part: 'outside' | 'ours' | 'base' | 'theirs' = 'outside';
  const kept: string[] = [];
  for (const line of file.toString('latin1').split(/(?<=\n)/)) {
    if (part === 'outside' && START.test(line)) part = 'ours';
    else if (part === 'ours' && line.startsWith('||||||| ')) part = 'base';
    else if ((part === 'ours' || part === 'base') && /^={7}\r?\n/.test(line)) part = 'theirs';
    else if (part === 'theirs' && line.startsWith('>>>>>>> ')) part = 'outside';
    else if (part !== 'base') kept.push(line);
  }
  return Buffer.from(kept.join(''), 'latin1');
}
