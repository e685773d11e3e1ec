import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { isStrayLink, projectFolders, STRAY_LINK } from '@coppice/profile';

/** In order of preference. A folder gives one file. */
const NOTE_NAMES = ['agents.md', 'claude.md'];
const MAX_NOTE_BYTES = 64 * 1024;

export interface ProjectNote {
  readonly path: string;
  readonly text: string;
}

/** The notes from the repository's root down to `cwd`. Outside a repository, only those of `cwd`. */
export async function readProjectNotes(cwd: string): Promise<ProjectNote[]> {
  const folders = await projectFolders(cwd);
  const notes = await Promise.all(folders.map((folder) => readNote(folder, folders[0] ?? cwd)));
  return notes.filter((note) => note !== undefined);
}

async function readNote(folder: string, root: string): Promise<ProjectNote | undefined> {
  const names = (await readdir(folder).catch((): string[] => [])).sort();
  for (const name of NOTE_NAMES.flatMap((wanted) => names.filter((name) => name.toLowerCase() === wanted))) {
    const path = join(folder, name);
    const file = await stat(path).catch(() => undefined);
    if (!file?.isFile()) continue;
    if (await isStrayLink(path, root)) return { path, text: `(This ${STRAY_LINK})` };

    const content = await text(createReadStream(path, { end: MAX_NOTE_BYTES - 1 })).catch(
      () => '(This file could not be read.)',
    );
    const rest = file.size > MAX_NOTE_BYTES ? '\n(The file goes on: read it for the rest.)' : '';
    if (content.trim()) return { path, text: content.replaceAll('\r\n', '\n').trim() + rest };
  }
  return undefined;
}
