import { lstat } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/** From the repository's root down to `cwd`. Outside a repository, only `cwd`. */
export async function projectFolders(cwd: string): Promise<string[]> {
  const folders: string[] = [];
  for (let folder = cwd; ; folder = dirname(folder)) {
    folders.unshift(folder);
    if (await lstat(join(folder, '.git')).catch(() => undefined)) return folders;
    if (folder === dirname(folder)) return [cwd];
  }
}
