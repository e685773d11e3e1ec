import { CoppiceError, ProblemCode } from '@coppice/protocol';

const MAX_PAGE_ITEMS = 1000;

/** A page ends with the item that takes it past this, so with the largest message it stays under 16 MB. */
export const PAGE_BYTES = 3 * 1024 * 1024;

export function pageLimit(requested: number, usual: number): number {
  return Math.min(requested || usual, MAX_PAGE_ITEMS);
}

export function encodeCursor(...fields: (string | number)[]): string {
  return Buffer.from(fields.join(' ')).toString('base64url');
}

/** Where a list in the order of UUIDs goes on. */
export function idAfter(cursor: string): string {
  const [id] = cursor ? decodeCursor(cursor, /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/) : [];
  return id ?? '00000000-0000-0000-0000-000000000000';
}

/** Where a list in the order of names goes on. */
export function nameAfter(cursor: string): string {
  const [name = ''] = cursor ? decodeCursor(cursor, /^[\w-]{1,64}$/) : [];
  return name;
}

/** For rows that were read with a limit of one more than the page's. Empty on the last page. */
export function nextCursorOf<Row>(
  rows: readonly Row[],
  limit: number,
  keyOf: (row: Row) => string | number,
): string {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return last ? encodeCursor(keyOf(last)) : '';
}

/** The fields of a cursor, whose text must have the given shape. */
export function decodeCursor(cursor: string, shape: RegExp): string[] {
  const text = Buffer.from(cursor, 'base64url').toString();
  if (shape.test(text)) return text.split(' ');
  throw new CoppiceError(
    ProblemCode.INVALID_ARGUMENT,
    "That cursor isn't one that this list gave. Start again without it.",
  );
}
