import type { Extras, JsonRecord } from '../extras';

/** Where a line stands in pi's tree. */
export interface Node {
  readonly id: string;
  readonly parentId: string | null;
  readonly timestamp: string;
}

/** An entry's id in a file is the one that `coppice session tree` shows. */
export function aliasOf(entryId: number): string | null {
  return entryId === 0 ? null : String(entryId);
}

export function lineOf(node: Node, { type, ...fields }: JsonRecord, coppice: Extras): string {
  return `${JSON.stringify({ type, ...node, ...fields, coppice })}\n`;
}
