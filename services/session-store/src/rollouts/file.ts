import { appendFile, mkdir, open, truncate } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { type Home, rolloutsDir } from '@coppice/profile/home';
import type { RolloutMark, Session } from '@coppice/protocol';

const TAIL_BYTES = 128;

export function rolloutPath(home: Home, { id, profile }: Session, compressed: boolean): string {
  return join(rolloutsDir(home, profile), compressed ? `archive/${id}.jsonl.gz` : `${id}.jsonl`);
}

/** How many bytes a file has past its mark. Undefined if it is gone, was cut, or ends otherwise there. */
export async function bytesPastMark(
  path: string,
  { sizeBytes, tail }: RolloutMark,
): Promise<number | undefined> {
  const file = await open(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
  });
  if (!file) return undefined;
  try {
    const { size } = await file.stat();
    const { buffer } = await file.read(Buffer.alloc(tail.length), 0, tail.length, sizeBytes - tail.length);
    return size >= sizeBytes && buffer.equals(tail) ? size - sizeBytes : undefined;
  } finally {
    await file.close();
  }
}

/** Drops what a step that was cut off left. False if the file must be written anew. */
export async function cutToMark(path: string, mark: RolloutMark): Promise<boolean> {
  const extraBytes = await bytesPastMark(path, mark);
  if (extraBytes) await truncate(path, mark.sizeBytes);
  return extraBytes !== undefined;
}

/** Compressed, each call adds a gzip member, and a series of those reads as one stream. */
export async function appendLines(path: string, mark: RolloutMark, lines: string): Promise<RolloutMark> {
  if (lines === '') return mark;
  const bytes = mark.compressed ? await promisify(gzip)(lines) : Buffer.from(lines);
  const isNew = mark.sizeBytes === 0;
  if (isNew) await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await appendFile(path, bytes, { mode: 0o600, flag: isNew ? 'w' : 'a' });
  const next = { ...mark, sizeBytes: mark.sizeBytes + bytes.length, tail: bytes.subarray(-TAIL_BYTES) };
  if ((await bytesPastMark(path, next)) !== 0) throw new Error(`${path} changed while it was being written.`);
  return next;
}
