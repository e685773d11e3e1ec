import { constants } from 'node:fs';
import { chmod, copyFile, lchown, lstat, mkdir, readdir, readlink, symlink, utimes } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { flush } from '../files/flush';

/**
 * Copies with modes, times and owners, and flushes each file, since the original is deleted next. `relocate` says
 * where a link's target will be. Sockets and pipes hold nothing, and are left out.
 */
export async function copyTree(from: string, to: string, relocate: (path: string) => string): Promise<void> {
  const stats = await lstat(from);
  if (stats.isSymbolicLink()) {
    await symlink(relocate(resolve(dirname(from), await readlink(from))), to);
  } else if (stats.isDirectory()) {
    await mkdir(to, { mode: 0o700 });
    for (const name of await readdir(from)) await copyTree(join(from, name), join(to, name), relocate);
  } else if (stats.isFile()) {
    await copyFile(from, to, constants.COPYFILE_FICLONE);
  } else return;

  // Under root, a stack's Postgres runs as another user, and insists on owning its files.
  if (process.getuid?.() === 0) await lchown(to, stats.uid, stats.gid);
  if (stats.isSymbolicLink()) return;
  await chmod(to, stats.mode);
  await utimes(to, stats.atime, stats.mtime);
  await flush(to);
}
