import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { SessionHandle } from '@coppice/client';
import { CoppiceError, enumName, ExportFormat, ProblemCode, type Session } from '@coppice/protocol';
import { projectOfSession } from '@coppice/thread';
import { describeFileError } from './describe-file-error';
import { UsageError } from './failure';
import { shortId } from './render/words';

/** What a file's name asks for. */
export function formatOf(out = ''): ExportFormat {
  return /\.jsonl$/i.test(out) ? ExportFormat.JSONL : ExportFormat.HTML;
}

/** `out` names a file or a folder. Without it, the session's directory serves or, if that isn't here, this one. */
export async function destinationOf(session: Session, format: ExportFormat, out?: string): Promise<string> {
  if (out === '-') throw new UsageError("An export can't go to standard output. Name a file or a folder.");
  const project = projectOfSession(session);
  const given = out ?? ((await isFolder(project)) ? project : '.');
  const path = await realpath(given).catch(() => resolve(given));
  const stats = await stat(path).catch(() => undefined);
  if (stats?.isDirectory()) return join(path, generatedName(session, format));
  // The finished file is renamed into place, which would replace a device or a pipe.
  if (stats && !stats.isFile())
    throw new UsageError(`${given} isn't a regular file. Name a file or a folder.`);
  const folder = given.endsWith('/') ? path : dirname(path);
  if (!(await isFolder(folder))) throw new UsageError(`There is no folder ${folder} to write the export in.`);
  return path;
}

function generatedName({ id }: Session, format: ExportFormat): string {
  const time = new Date().toISOString().slice(0, 19).replaceAll(':', '-');
  return `coppice-${shortId(id)}-${time}.${enumName(ExportFormat, format)}`;
}

async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

/** Writes the file whole or not at all. If the gateway restarts meanwhile, it starts over. */
export async function saveExport(
  handle: SessionHandle,
  format: ExportFormat,
  path: string,
  signal: AbortSignal,
): Promise<void> {
  const partPath = join(dirname(path), `.coppice-${randomUUID()}.part`);
  try {
    await handle.export(
      format,
      (chunks) => pipeline(chunks, createWriteStream(partPath, { mode: 0o600, flush: true })),
      signal,
    );
    await rename(partPath, path);
  } catch (cause) {
    signal.throwIfAborted();
    if (cause instanceof CoppiceError) throw cause;
    throw new CoppiceError(
      ProblemCode.INVALID_ARGUMENT,
      `Can't write ${path}: ${describeFileError(cause)}.`,
      {
        cause,
      },
    );
  } finally {
    await rm(partPath, { force: true });
  }
}
