import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';

/** A directory's real path. One that isn't here is passed on as given, since a remote runner may have it. */
export async function sessionDirectory(path: string): Promise<string> {
  return realpath(path).catch(() => resolve(path));
}
