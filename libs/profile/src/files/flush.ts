import { open } from 'node:fs/promises';

/** Puts a file, or a folder's list of names, on the disk. */
export async function flush(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}
