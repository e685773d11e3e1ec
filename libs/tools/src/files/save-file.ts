import { randomUUID } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { access, mkdir, open, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { hasErrorCode, unlessMissing } from './place';

/** A crash or a full disk leaves the old content or the new, wherever the file can be swapped unnoticed. */
export async function saveFile(path: string, content: Buffer, modeIfNew?: number): Promise<void> {
  const old = await unlessMissing(stat(path));
  if (!old) {
    await mkdir(dirname(path), { recursive: true });
    return swapIn(path, content, { mode: modeIfNew });
  }
  // A rename would get past a read-only mode.
  await access(path, constants.W_OK);
  if (old.nlink > 1) return overwrite(path, content);
  try {
    await swapIn(path, content, old);
  } catch (error) {
    // The folder is read-only, the file is someone else's, or it is a mount point.
    if (!hasErrorCode(error, 'EACCES', 'EPERM', 'EROFS', 'EBUSY')) throw error;
    await overwrite(path, content);
  }
}

async function swapIn(path: string, content: Buffer, { uid, gid, mode }: Partial<Stats>): Promise<void> {
  const temporary = join(dirname(path), `.coppice-${randomUUID()}.tmp`);
  const file = await open(temporary, 'wx', mode === undefined ? 0o666 : 0o600);
  try {
    await file.writeFile(content);
    if (uid !== undefined && gid !== undefined) await file.chown(uid, gid);
    if (mode !== undefined) await file.chmod(mode);
    await file.datasync();
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}

async function overwrite(path: string, content: Buffer): Promise<void> {
  const file = await open(path, 'r+');
  try {
    await file.writeFile(content);
    await file.truncate(content.length);
  } finally {
    await file.close();
  }
}
