import { realpath, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { enumName, ExportFormat, type Session } from '@coppice/protocol';
import { UsageError } from '../failure';
import { shortId } from '../render/words';

/** What a file's name asks for. */
export function formatOf(out = ''): ExportFormat {
  return /\.jsonl$/i.test(out) ? ExportFormat.JSONL : ExportFormat.HTML;
}

/** `out` names a file or a folder. Without it, the session's directory serves or, if that isn't here, this one. */
export async function destinationOf(session: Session, format: ExportFormat, out?: string): Promise<string> {
  if (out === '-') throw new UsageError("An export can't go to standard output. Name a file or a folder.");
  const given = out ?? ((await isFolder(session.cwd)) ? session.cwd : '.');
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
