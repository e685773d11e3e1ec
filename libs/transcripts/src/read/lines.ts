import { createReadStream } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { CoppiceError, describeError, LIMITS, ProblemCode } from '@coppice/protocol';

export interface Place {
  /** Counts from 1. */
  readonly line: number;
  /** In a gzipped file, of what that holds. */
  readonly byteOffset: number;
}

export interface Line extends Place {
  /** Without its newline. */
  readonly bytes: Buffer;
}

/** Hears how much of the file, as it is on disk, has been read. */
export type OnProgress = (readBytes: number, totalBytes: number) => void;

const NEWLINE = 0x0a;
const CHUNK_BYTES = 256 * 1024;
const GZIP_MAGIC = '1f8b';
const UNREADABLE_MAGIC = [
  { magic: /^28b52ffd/, advice: 'It is compressed with zstd. Run unzstd on it first.' },
  { magic: /^(fffe|feff|7b00|007b)/, advice: 'It is in UTF-16 or UTF-32. Save it as UTF-8 first.' },
];

/** The lines of a plain or gzipped file. Only the longest of them is ever held. */
export async function* readLines(path: string, onProgress?: OnProgress): AsyncGenerator<Line> {
  let pieces: Buffer[] = [];
  let heldBytes = 0;
  let place: Place = { line: 1, byteOffset: 0 };
  for await (const chunk of readChunks(path, onProgress)) {
    for (let start = 0; start < chunk.length;) {
      const newline = chunk.indexOf(NEWLINE, start);
      const piece = chunk.subarray(start, newline < 0 ? chunk.length : newline);
      pieces.push(piece);
      heldBytes += piece.length;
      if (heldBytes > LIMITS.transcriptLineBytes) {
        throw overLimit(place, `${LIMITS.transcriptLineBytes / 2 ** 20} MB for a line`);
      }
      if (newline < 0) break;
      yield { ...place, bytes: pieces.length === 1 ? piece : Buffer.concat(pieces) };
      place = { line: place.line + 1, byteOffset: place.byteOffset + heldBytes + 1 };
      [pieces, heldBytes, start] = [[], 0, newline + 1];
    }
  }
  if (heldBytes > 0) yield { ...place, bytes: Buffer.concat(pieces) };
}

export function overLimit({ line, byteOffset }: Place, limit: string): CoppiceError {
  const message = `Line ${line} (byte ${byteOffset}) is over the limit of ${limit}. Import a copy without it.`;
  return new CoppiceError(ProblemCode.LIMIT_EXCEEDED, message);
}

export function refusal(message: string): CoppiceError {
  return new CoppiceError(ProblemCode.INVALID_ARGUMENT, message);
}

async function* readChunks(path: string, onProgress?: OnProgress): AsyncGenerator<Buffer> {
  try {
    const stats = await stat(path);
    // A pipe can be read only once, and a transcript is opened twice.
    if (!stats.isFile()) throw refusal(stats.isDirectory() ? 'It is a folder.' : "It isn't a regular file.");
    const start = await firstBytesInHex(path);
    const unreadable = UNREADABLE_MAGIC.find(({ magic }) => magic.test(start));
    if (unreadable) throw refusal(unreadable.advice);
    const file = createReadStream(path, { highWaterMark: CHUNK_BYTES });
    // An error of either stream reaches the loop below.
    const chunks = start.startsWith(GZIP_MAGIC) ? pipeline(file, createGunzip(), () => undefined) : file;
    for await (const chunk of chunks) {
      onProgress?.(file.bytesRead, Math.max(stats.size, file.bytesRead));
      yield chunk as Buffer;
    }
  } catch (error) {
    throw error instanceof CoppiceError ? error : cannotRead(error);
  }
}

export function cannotRead(error: unknown): CoppiceError {
  const { code = '' } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT') return new CoppiceError(ProblemCode.NOT_FOUND, "It doesn't exist.");
  const trouble = code.startsWith('Z_') ? 'Its gzip data is damaged' : "It can't be read";
  return refusal(`${trouble}: ${describeError(error)}.`);
}

async function firstBytesInHex(path: string): Promise<string> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(4));
    return buffer.toString('hex', 0, bytesRead);
  } finally {
    await file.close();
  }
}
