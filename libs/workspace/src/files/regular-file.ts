import { createHash } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { type FileHandle, readdir, stat } from 'node:fs/promises';
import { basename, dirname, parse } from 'node:path';
import type { BlobRef } from '@coppice/protocol';
import { plainSpelling } from './lookalikes';
import { openUnmoved, unlessMissing } from './place';

/** The largest file that is changed, or put back. */
export const MAX_FILE_BYTES = 16 * 1024 * 1024;

export interface WholeFile {
  readonly content: Buffer;
  /** The permission bits. */
  readonly mode: number;
}

export function isSame(one: WholeFile | undefined, other: WholeFile | undefined): boolean {
  return one && other ? one.content.equals(other.content) : one === other;
}

export function sha256Of(content: Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}

/** Adds the content to a list of blobs that the runner will store. */
export function keepBlob(blobs: Uint8Array[], content: Buffer): BlobRef {
  blobs.push(content);
  return { sha256: sha256Of(content), sizeBytes: content.length };
}

/** Takes a path after symlinks. Undefined if nothing is there. Refuses a FIFO or a device, where a read could wait for ever. */
export async function openRegularFile(path: string): Promise<{ file: FileHandle; stats: Stats } | undefined> {
  const stats = await unlessMissing(stat(path));
  if (!stats) return undefined;
  if (stats.isDirectory()) throw new Error(`${path} is a directory. Use find to list what is in it.`);
  if (!stats.isFile()) throw new Error(`${path} is a pipe, a socket or a device, not a regular file.`);
  return { file: await openUnmoved(path, constants.O_RDONLY | constants.O_NONBLOCK), stats };
}

export async function readWholeFile(
  path: string,
  maxBytes: number = MAX_FILE_BYTES,
): Promise<WholeFile | undefined> {
  const opened = await openRegularFile(path);
  if (!opened) return undefined;
  try {
    if (opened.stats.size > maxBytes) {
      throw new Error(`${path} has ${opened.stats.size} bytes, over the limit of ${maxBytes}. Use bash.`);
    }
    return { content: await opened.file.readFile(), mode: opened.stats.mode & 0o777 };
  } finally {
    await opened.file.close();
  }
}

export async function missingFileError(path: string): Promise<Error> {
  const stem = (name: string): string => plainSpelling(parse(name).name).toLowerCase();
  const wanted = stem(basename(path));
  const siblings = (await unlessMissing(readdir(dirname(path)))) ?? [];
  const similar = siblings.filter((name) => stem(name) === wanted).slice(0, 3);
  const hint = similar.length > 0 ? ` Did you mean ${similar.join(' or ')}?` : '';
  return new Error(`${path} doesn't exist.${hint}`);
}
