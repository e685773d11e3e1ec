import { type FileHandle, open, readlink, realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import { isWithin } from '@coppice/tools';

const MAX_SYMLINKS = 40;

export interface Place {
  /** Absolute, as it was asked for. */
  readonly named: string;
  /** Where that leads after symlinks, whether or not a file is there yet. Tools open only this. */
  readonly real: string;
}

export interface PathBase {
  readonly cwd: string;
  readonly home: string | undefined;
}

export async function locate(path: string, base: PathBase): Promise<Place> {
  const named = anchor(
    path.replace(/^~(?=\/|$)/, () => base.home ?? homedir()),
    base.cwd,
  );
  return { named, real: await followLinks(named) };
}

/** An approval can take days, and holds only for the file that it showed. */
export async function confirmUnmoved({ named, real }: Place): Promise<void> {
  const now = await followLinks(named);
  if (now !== real)
    throw new Error(`${named} now leads to ${now}, not ${real}. Nothing was done; try again.`);
}

/** Linux alone has a name for an open file, which leads there whatever becomes of its path. */
export function nameOfOpen({ fd }: FileHandle): string | undefined {
  return process.platform === 'linux' ? `/proc/self/fd/${fd}` : undefined;
}

/**
 * Opens a path that has no symlink in it. The tools aren't sandboxed, so a sandboxed job that swapped a folder for a
 * symlink at the right moment could otherwise lead them outside.
 */
export async function openUnmoved(real: string, flags: number): Promise<FileHandle> {
  const file = await open(real, flags);
  try {
    const name = nameOfOpen(file);
    const opened = name ? await readlink(name) : await realpath(real).catch(() => real);
    // Some file systems ignore letter case, and an editor may have saved over the file just now.
    if ([real, `${real} (deleted)`].some((each) => each.toLowerCase() === opened.toLowerCase())) return file;
    throw new Error(`${real} now leads to ${opened}. Nothing was done; try again.`);
  } catch (error) {
    await file.close();
    throw error;
  }
}

export async function resolveDirectory(cwd: string): Promise<string> {
  const real = await unlessMissing(realpath(cwd));
  if (real !== undefined && (await stat(real)).isDirectory()) return real;
  throw new Error(`The session's directory ${cwd} doesn't exist. It may have been moved or deleted.`);
}

/** Relative inside the session's directory, and absolute outside it. */
export function showPath(path: string, cwd: string): string {
  return isWithin(cwd, path) ? relative(cwd, path) || '.' : path;
}

export function hasErrorCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException).code ?? '');
}

export async function unlessMissing<Value>(work: Promise<Value>): Promise<Value | undefined> {
  try {
    return await work;
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
    throw error;
  }
}

/** Not `resolve`, which would fold `link/..` away before the link is followed. */
function anchor(path: string, folder: string): string {
  return isAbsolute(path) ? path : `${folder}/${path}`;
}

async function followLinks(path: string, followed = { count: 0 }): Promise<string> {
  const existing = await unlessMissing(realpath(path));
  if (existing !== undefined) return existing;
  const candidate = join(await followLinks(dirname(path), followed), basename(path));
  const target = await readlink(candidate).catch((error: unknown) => {
    if (hasErrorCode(error, 'ENOENT', 'ENOTDIR', 'EINVAL')) return undefined;
    throw error;
  });
  if (target === undefined) return candidate;
  if (++followed.count > MAX_SYMLINKS) throw new Error(`The symlinks at ${path} form a loop.`);
  return followLinks(anchor(target, dirname(candidate)), followed);
}
