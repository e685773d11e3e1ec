import { type BigIntStats, createReadStream, statSync } from 'node:fs';
import { type FileHandle, readdir, readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';

function allowMissing(path: string, error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
  throw new CoppiceError(ProblemCode.BAD_CONFIG, `Can't read ${path}: ${describeError(error)}`, {
    cause: error,
  });
}

/** Refuses all but UTF-8, and drops a BOM. With `isCut`, the bytes may end inside a character. */
export function decodeText(path: string, bytes: Uint8Array | undefined, isCut = false): string {
  const refusal = (fault: string): CoppiceError =>
    new CoppiceError(ProblemCode.BAD_CONFIG, `${path} ${fault}. It must be saved as UTF-8 text.`);
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes, { stream: isCut });
  } catch {
    throw refusal("has bytes that aren't UTF-8");
  }
  if (text.includes('\0')) throw refusal('has a NUL character');
  return text;
}

/** A missing file reads as an empty one. */
export async function readText(path: string): Promise<string> {
  return decodeText(path, await readFile(path).catch((error) => allowMissing(path, error)));
}

/** In order. A missing folder reads as an empty one. */
export async function readNames(dir: string): Promise<string[]> {
  if (!statsOf(dir)) return [];
  return (await readdir(dir).catch((error) => allowMissing(dir, error)))?.toSorted() ?? [];
}

export interface Prose {
  /** Trimmed, with no BOM, and with plain line ends. */
  readonly text: string;
  /** The file goes on past `text`. */
  readonly isCut: boolean;
}

/** The start of a file that is meant for a model. The limit is on `text`, so line ends make no difference. */
export async function readProse(path: string, maxBytes: number, opened?: FileHandle): Promise<Prose> {
  const mostToRead = 2 * maxBytes + 8;
  const stream = createReadStream(path, { end: mostToRead, ...(opened && { fd: opened, autoClose: false }) });
  const bytes = await buffer(stream).catch((error) => allowMissing(path, error));
  const goesOn = (bytes?.length ?? 0) > mostToRead;
  const whole = decodeText(path, bytes, goesOn).replace(/\r\n?/g, '\n').trim();
  const { read } = new TextEncoder().encodeInto(whole, new Uint8Array(maxBytes));
  return { text: whole.slice(0, read), isCut: read < whole.length || goesOn };
}

/** The same, for a file that is of no use in part. */
export async function readWhole(path: string, maxBytes: number): Promise<string> {
  const { text, isCut } = await readProse(path, maxBytes);
  if (isCut)
    throw new CoppiceError(ProblemCode.BAD_CONFIG, `${path} is over the limit of ${maxBytes / 1024} KB.`);
  return text;
}

/** Makes a reader that costs one stat while the file stays the same, and then returns the same object. */
export function cachedReader<Value>(
  parse: (path: string, text: string) => Value | Promise<Value>,
): (path: string) => Promise<Value> {
  const cache = new Map<string, { version: string; value: Value }>();
  return async (path) => {
    const stats = statsOf(path);
    const version = stats ? `${stats.ino}:${stats.size}:${stats.ctimeNs}` : 'missing';
    const cached = cache.get(path);
    if (cached?.version === version) return cached.value;
    const value = await parse(path, await readText(path));
    cache.set(path, { version, value });
    return value;
  };
}

/** Each turn asks this of several files. The thread pool, and an error for each missing one, cost ten times the call. */
function statsOf(path: string): BigIntStats | undefined {
  try {
    return statSync(path, { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    return allowMissing(path, error);
  }
}

/** For a file of instructions that can't be read. */
export function leftOutWarning(reason: string): string {
  return `A file was left out of the model's instructions. ${reason}\nTo read it again, reload the session.`;
}
