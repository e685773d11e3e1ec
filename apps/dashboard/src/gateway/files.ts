import type { GatewayClient } from '@coppice/client/browser';
import { link } from './link';

/** A file of this type is saved and never shown, so no markup in it runs as this page. */
const OPAQUE = 'application/octet-stream';
const DOWNLOAD_START_MS = 60_000;

export function readFile(
  open: (client: GatewayClient) => AsyncIterable<{ chunk: Uint8Array }>,
  type = OPAQUE,
): Promise<Blob> {
  return link.call(async (client) => {
    const chunks: BlobPart[] = [];
    for await (const { chunk } of open(client)) chunks.push(chunk.slice());
    return new Blob(chunks, { type });
  });
}

export function readBlob(sessionId: string, sha256: string, type?: string): Promise<Blob> {
  return readFile(({ blobs }) => blobs.getBlob({ sessionId, sha256 }), type);
}

export async function download(name: string, file: Promise<Blob>): Promise<void> {
  const href = URL.createObjectURL(await file);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
}
