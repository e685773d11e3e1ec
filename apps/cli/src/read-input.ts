import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import { type AttachmentSource, checkAttachmentSize } from '@coppice/client/attachments';
import { CoppiceError, LIMITS, ProblemCode } from '@coppice/protocol';
import { describeFileError } from './describe-file-error';

const MAX_SHORT_TEXT_BYTES = 16 * 1024;
const MEDIA_TYPES = new Map([
  ['.png', 'image/png'],
  ['.jpg', 'image/jpeg'],
  ['.jpeg', 'image/jpeg'],
  ['.gif', 'image/gif'],
  ['.webp', 'image/webp'],
  ['.pdf', 'application/pdf'],
]);

/** Whether the name is an image's or a PDF's. */
export function isMediaFile(path: string): boolean {
  return MEDIA_TYPES.has(extname(path).toLowerCase());
}

/** The words as one text, with stdin in the place of a lone `-` that comes first or last. */
export async function readText(words: string[], stdin: AsyncIterable<Uint8Array>): Promise<string> {
  if (words[0] !== '-' && words.at(-1) !== '-') return words.join(' ');
  const bytes = await readBounded(stdin, checkMessageSize);
  if (!isUtf8(bytes)) {
    throw new CoppiceError(
      ProblemCode.INVALID_ARGUMENT,
      "Standard input isn't UTF-8 text. Pipe it through `iconv -f ENCODING -t UTF-8`, or through `iconv -c -f UTF-8 -t UTF-8` to drop stray bytes.",
    );
  }
  const piped = new TextDecoder().decode(bytes);
  const parts = words[0] === '-' ? [piped, words.slice(1).join(' ')] : [words.slice(0, -1).join(' '), piped];
  return parts.filter((part) => part !== '').join('\n\n');
}

/** Checks every file before it reads or sends any. Each is then read when its turn comes. */
export async function checkAttachments(paths: readonly string[]): Promise<void> {
  if (paths.length > LIMITS.attachmentsPerMessage) {
    const message = `${paths.length} attachments are over the limit of ${LIMITS.attachmentsPerMessage} for a message.`;
    throw new CoppiceError(ProblemCode.LIMIT_EXCEEDED, message);
  }
  for (const path of paths) {
    const stats = await stat(path).catch((error: unknown) => cannotAttach(path, describeFileError(error)));
    if (stats.isDirectory()) cannotAttach(path, 'it is a directory');
    checkAttachmentSize(path, stats.size);
  }
}

export async function readAttachment(path: string): Promise<AttachmentSource> {
  // A pipe has no size until it is read.
  const bytes = await readBounded(createReadStream(path), (size) => checkAttachmentSize(path, size)).catch(
    (error: unknown) => {
      if (error instanceof CoppiceError) throw error;
      return cannotAttach(path, describeFileError(error));
    },
  );
  const plainType = isUtf8(bytes) ? 'text/plain' : 'application/octet-stream';
  return {
    name: basename(path),
    mediaType: MEDIA_TYPES.get(extname(path).toLowerCase()) ?? plainType,
    bytes,
  };
}

/** For a key or a code on stdin. `what` completes "too long for". */
export async function readShortText(stdin: AsyncIterable<Uint8Array>, what: string): Promise<string> {
  const bytes = await readBounded(stdin, (sizeBytes) => {
    if (sizeBytes <= MAX_SHORT_TEXT_BYTES) return;
    const message = `That is too long for ${what}: over ${MAX_SHORT_TEXT_BYTES} bytes.`;
    throw new CoppiceError(ProblemCode.LIMIT_EXCEEDED, message);
  });
  return new TextDecoder().decode(bytes);
}

async function readBounded(
  source: AsyncIterable<Uint8Array>,
  checkSize: (sizeBytes: number) => void,
): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let sizeBytes = 0;
  for await (const chunk of source) {
    checkSize((sizeBytes += chunk.length));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function checkMessageSize(sizeBytes: number): void {
  if (sizeBytes <= LIMITS.messageTextBytes) return;
  throw new CoppiceError(
    ProblemCode.LIMIT_EXCEEDED,
    `The message is over the limit of ${LIMITS.messageTextBytes / 2 ** 20} MB. Save it as a file, and name its path.`,
  );
}

function cannotAttach(path: string, reason: string): never {
  throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, `Can't attach ${path}: ${reason}.`);
}
