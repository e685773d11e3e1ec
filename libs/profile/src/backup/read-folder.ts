import { type FileHandle, open, readdir } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { type BackupFile, LIMITS, type Omission } from '@coppice/protocol';
import { ifMissing } from '../files/if-missing';
import { configWithoutSecrets } from './config-without-secrets';
import { holdsPrivateKey, isDerived, secretByName } from './left-out';

/** The pieces of all files under a profile's folder. What it leaves out, it adds to `omissions`. */
export async function* readFolder(
  dir: string,
  omissions: Omission[],
  within = '',
): AsyncIterable<BackupFile> {
  const children = await readdir(join(dir, within), { withFileTypes: true }).catch(ifMissing([]));
  for (const child of children.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = posix.join(within, child.name);
    if (isDerived(path)) continue;
    const reason = secretByName(path);
    if (reason) omissions.push({ path, reason });
    else if (child.isDirectory()) yield* readFolder(dir, omissions, path);
    else if (child.isFile()) yield* readFile(dir, path, omissions);
    else
      omissions.push({
        path,
        reason: child.isSymbolicLink() ? "links aren't followed" : "it isn't a plain file",
      });
  }
}

async function* readFile(dir: string, path: string, omissions: Omission[]): AsyncIterable<BackupFile> {
  const file = await open(join(dir, path)).catch(ifMissing(undefined));
  if (!file) return;
  try {
    const { mode, size } = await file.stat();
    const chunks =
      path === 'config.yml' ? readConfig(file, omissions) : readChunks(file, size, path, omissions);
    for await (const chunk of chunks) yield { path, executable: (mode & 0o100) !== 0, chunk };
  } finally {
    await file.close();
  }
}

async function* readConfig(file: FileHandle, omissions: Omission[]): AsyncIterable<Buffer> {
  const clean = configWithoutSecrets(await file.readFile());
  if (!clean) {
    const reason = "it has a mistake, so its secrets can't be told apart. See `coppice config check`";
    omissions.push({ path: 'config.yml', reason });
    return;
  }
  for (const { key, reason } of clean.removed) omissions.push({ path: `config.yml: ${key}`, reason });
  yield clean.bytes;
}

/** Up to the size that it had, since it may be growing. An empty file has one empty chunk. */
async function* readChunks(
  file: FileHandle,
  sizeBytes: number,
  path: string,
  omissions: Omission[],
): AsyncIterable<Buffer> {
  for (let position = 0; position < Math.max(sizeBytes, 1); position += LIMITS.blobChunkBytes) {
    const buffer = Buffer.alloc(Math.min(LIMITS.blobChunkBytes, sizeBytes - position));
    const { bytesRead } = await file.read({ buffer, position });
    if (position === 0 && holdsPrivateKey(buffer)) {
      omissions.push({ path, reason: 'it holds a private key' });
      return;
    }
    yield buffer.subarray(0, bytesRead);
  }
}
