import { jsonLimitPassed, parseJson } from '@coppice/thread';
import { type OnProgress, overLimit, type Place, readLines } from './lines';

export type Fields = Readonly<Record<string, unknown>>;

/** A line that holds a JSON object. */
export interface TranscriptRecord extends Place {
  /** How many records came before it. Blank and malformed lines don't count. */
  readonly index: number;
  readonly text: string;
  readonly fields: Fields;
  /** For a record of another file: what tells it from that file's others. Its place is then the header's. */
  readonly inheritedAs?: string;
}

export interface MalformedLine extends Place {
  readonly problem: string;
  /** It begins as a record would. */
  readonly isTorn?: boolean;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export async function* readRecords(
  path: string,
  onProgress?: OnProgress,
): AsyncGenerator<TranscriptRecord | MalformedLine> {
  let index = 0;
  for await (const { bytes, line, byteOffset } of readLines(path, onProgress)) {
    // This also takes off a CR and a BOM.
    const text = bytes.toString().trim();
    if (text === '') continue;
    const limit = jsonLimitPassed(text);
    if (limit) throw overLimit({ line, byteOffset }, limit);
    const fields = parseJson(text);
    if (isFields(fields)) yield { line, byteOffset, index: index++, text, fields };
    else if (fields !== undefined) yield { line, byteOffset, problem: 'not a JSON object' };
    else yield { line, byteOffset, problem: 'not valid JSON', isTorn: text.startsWith('{') };
  }
}
