import { readFile, stat } from 'node:fs/promises';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';

function allowMissing(path: string, error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
  throw new CoppiceError(ProblemCode.BAD_CONFIG, `Can't read ${path}: ${describeError(error)}`, {
    cause: error,
  });
}

/** A missing file reads as an empty one. */
export async function readText(path: string): Promise<string> {
  return new TextDecoder().decode(await readFile(path).catch((error) => allowMissing(path, error)));
}

/** Makes a reader that costs one stat while the file stays the same, and then returns the same object. */
export function cachedReader<Value>(
  parse: (path: string, text: string) => Value | Promise<Value>,
): (path: string) => Promise<Value> {
  const cache = new Map<string, { version: string; value: Value }>();
  return async (path) => {
    const stats = await stat(path, { bigint: true }).catch((error) => allowMissing(path, error));
    const version = stats ? `${stats.ino}:${stats.size}:${stats.ctimeNs}` : 'missing';
    const cached = cache.get(path);
    if (cached?.version === version) return cached.value;
    const value = await parse(path, await readText(path));
    cache.set(path, { version, value });
    return value;
  };
}
