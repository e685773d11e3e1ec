import { randomUUID } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { access, type FileHandle, mkdir, open, rename, rm, stat, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { describeError } from '@coppice/protocol';
import { KeyedMutex } from '@coppice/runtime';
import { hasErrorCode, nameOfOpen, openUnmoved, unlessMissing } from './place';

/** By real path. Sessions take turns at a file, so that none saves over what another has just changed. */
export const fileLocks: KeyedMutex = new KeyedMutex();

/** The permission bits that the system gives a new file of this process. */
export const NEW_FILE_MODE: number = 0o666 & ~process.umask();

/** A full disk leaves the old content. A crash leaves the old or the new, wherever the file can be swapped unnoticed. */
export async function saveFile(
  path: string,
  content: Buffer,
  temporary: string = temporaryPath(path, randomUUID()),
): Promise<void> {
  await inFolder(dirname(path), (folder) =>
    save(join(folder, basename(path)), content, join(folder, basename(temporary))),
  );
}

/** Puts a new file or symlink in place of whatever is there. Unlike `saveFile`, it keeps nothing of that. */
export async function swapFile(
  path: string,
  { content, mode, isLink }: { content: Buffer; mode: number; isLink: boolean },
  temporary: string,
): Promise<void> {
  await inFolder(dirname(path), async (folder) => {
    const [from, to] = [join(folder, basename(temporary)), join(folder, basename(path))];
    if (!isLink) return swapIn(to, from, content, { mode });
    await symlink(content, from);
    await rename(from, to).finally(() => rm(from, { force: true }));
  });
}

/** Makes the folder if it is missing, and gives `work` a name for it that no new symlink can divert. */
async function inFolder(real: string, work: (folder: string) => Promise<unknown>): Promise<void> {
  if (!(await unlessMissing(stat(real))))
    await inFolder(dirname(real), (parent) => mkdir(join(parent, basename(real)), { recursive: true }));
  const folder = await openUnmoved(real, constants.O_RDONLY | constants.O_DIRECTORY);
  const name = nameOfOpen(folder) ?? real;
  try {
    await work(name);
  } catch (error) {
    if (error instanceof Error) error.message = error.message.replaceAll(`${name}/`, () => join(real, '/'));
    throw error;
  } finally {
    await folder.close();
  }
}

async function save(path: string, content: Buffer, temporary: string): Promise<void> {
  const old = await unlessMissing(stat(path));
  if (!old) return swapIn(path, temporary, content, {});
  // A rename would get past a read-only mode.
  await access(path, constants.W_OK);
  if (old.nlink > 1) return overwrite(path, content);
  try {
    await swapIn(path, temporary, content, old);
  } catch (error) {
    // The folder is read-only, the file is someone else's, or it is a mount point.
    if (!hasErrorCode(error, 'EACCES', 'EPERM', 'EROFS', 'EBUSY')) throw error;
    await overwrite(path, content);
  }
}

/** How many folders `saveFile` would make. */
export async function countMissingFolders(path: string): Promise<number> {
  const folder = dirname(path);
  return (await unlessMissing(stat(folder))) ? 0 : 1 + (await countMissingFolders(folder));
}

export function temporaryPath(path: string, id: string): string {
  return join(dirname(path), `.coppice-${id}.tmp`);
}

async function swapIn(
  path: string,
  temporary: string,
  content: Buffer,
  { uid, gid, mode }: Partial<Stats>,
): Promise<void> {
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
  const file = await open(path, constants.O_RDWR | constants.O_NOFOLLOW);
  try {
    const old = await file.readFile();
    let isOldTouched = false;
    try {
      // The file grows first, so that a full disk shows before any old byte is gone.
      await writeAt(file, content.subarray(old.length), old.length);
      await file.datasync();
      isOldTouched = true;
      await writeAt(file, content.subarray(0, old.length), 0);
      await file.datasync();
      await file.truncate(content.length);
    } catch (error) {
      await file.truncate(old.length);
      // A file system that copies on write needs room even to overwrite.
      if (isOldTouched) await putBack(file, path, old, error);
      throw error;
    }
  } finally {
    await file.close();
  }
}

async function putBack(file: FileHandle, path: string, old: Buffer, cause: unknown): Promise<void> {
  // This may stop where the first write did, and still have undone all of that.
  await writeAt(file, old, 0).catch(() => undefined);
  const { buffer } = await file.read(Buffer.alloc(old.length), 0, old.length, 0);
  if (buffer.equals(old)) return;
  const message = `${path} is partly overwritten, and its old content couldn't be put back: ${describeError(cause)}`;
  throw new Error(message, { cause });
}

async function writeAt(file: FileHandle, bytes: Buffer, position: number): Promise<void> {
  for (let done = 0; done < bytes.length;) {
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
  }
}
