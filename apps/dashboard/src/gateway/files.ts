import { enumName, ExportFormat } from '@coppice/protocol';
import { shortId } from '@coppice/thread/words';
import { handleOf } from './link';

/** A file of this type is saved and never shown, so no markup in it runs as this page. */
const OPAQUE = 'application/octet-stream';
const DOWNLOAD_START_MS = 60_000;

export function readBlob(sessionId: string, sha256: string, type?: string): Promise<Blob> {
  return handleOf(sessionId).readBlob(sha256, (chunks) => blobOf(chunks, type));
}

export function downloadExport(sessionId: string, format: ExportFormat): Promise<void> {
  const name = `coppice-${shortId(sessionId)}.${enumName(ExportFormat, format)}`;
  return download(name, handleOf(sessionId).export(format, blobOf));
}

export async function download(name: string, file: Promise<Blob>): Promise<void> {
  const href = URL.createObjectURL(await file);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
}

async function blobOf(chunks: AsyncIterable<Uint8Array>, type = OPAQUE): Promise<Blob> {
  const parts: BlobPart[] = [];
  for await (const chunk of chunks) parts.push(chunk.slice());
  return new Blob(parts, { type });
}
