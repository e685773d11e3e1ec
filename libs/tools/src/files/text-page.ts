import { isUtf8 } from 'node:buffer';
import { LIMITS } from '@coppice/protocol';
import { characterStart } from '../output/clip';

const LINE_FEED = 0x0a;
/** Leaves room for the closing note. */
const PAGE_BYTES = LIMITS.toolOutputBytes - 256;

export interface PageRequest {
  /** The first line, from 1. */
  readonly offset: number;
  readonly limit: number;
  /** The byte of the first line to begin at, from 1. */
  readonly column: number;
}

/** Numbered lines and a note on how to go on. It holds a page at most, and reads no further than the page. */
export async function readTextPage(chunks: AsyncIterable<Buffer>, request: PageRequest): Promise<string> {
  const { window, linesBefore } = await readWindow(chunks, request);
  if (window.length === 0) {
    if (linesBefore === 0) return '[The file is empty.]';
    throw new Error(`That is past the end: the last line is ${linesBefore}.`);
  }
  const lines: string[] = [];
  let room = PAGE_BYTES;
  let start = 0;
  while (start < window.length && lines.length < request.limit) {
    const end = window.indexOf(LINE_FEED, start) + 1 || window.length;
    const line = numberLine(request.offset + lines.length, window.subarray(start, end));
    room -= Buffer.byteLength(line) + 1;
    if (room < 0) break;
    lines.push(line);
    start = end;
  }
  if (lines.length === 0) return cutLongLine(window, request);
  if (start < window.length)
    lines.push(`[There is more. Continue with offset=${request.offset + lines.length}.]`);
  return lines.join('\n');
}

/** The bytes from where the page begins: more than a page of them, unless the file ends first. */
async function readWindow(
  chunks: AsyncIterable<Buffer>,
  { offset, column }: PageRequest,
): Promise<{ window: Buffer; linesBefore: number }> {
  const kept: Buffer[] = [];
  let keptBytes = 0;
  let breaks = 0;
  let columnsToSkip = column - 1;
  let lastByte = LINE_FEED;
  for await (const chunk of chunks) {
    lastByte = chunk.at(-1) ?? lastByte;
    let start = 0;
    while (breaks < offset - 1 && start < chunk.length) {
      const lineEnd = chunk.indexOf(LINE_FEED, start);
      if (lineEnd >= 0) breaks++;
      start = lineEnd + 1 || chunk.length;
    }
    for (; columnsToSkip > 0 && start < chunk.length; start++) {
      if (chunk[start] === LINE_FEED) {
        columnsToSkip = 0;
        break;
      }
      columnsToSkip--;
    }
    if (start < chunk.length) kept.push(chunk.subarray(start));
    keptBytes += chunk.length - start;
    if (keptBytes > LIMITS.toolOutputBytes) break;
  }
  return { window: Buffer.concat(kept), linesBefore: breaks + (lastByte === LINE_FEED ? 0 : 1) };
}

function numberLine(number: number, bytes: Buffer): string {
  return `${number}\t${new TextDecoder().decode(bytes).replace(/\r?\n$/, '')}`;
}

function cutLongLine(window: Buffer, { offset, column }: PageRequest): string {
  // A byte that isn't UTF-8 is shown as three.
  const fits = isUtf8(window.subarray(0, characterStart(window, PAGE_BYTES))) ? PAGE_BYTES : PAGE_BYTES / 3;
  const end = characterStart(window, Math.floor(fits) - 32);
  const note = `[The line goes on. Continue with offset=${offset} and column=${column + end}.]`;
  return `${numberLine(offset, window.subarray(0, end))}\n${note}`;
}
