import type { Session } from '@coppice/protocol';
import { aliasOf, lineOf } from './line';

export function headerLine({ id, createdAt, cwd, parentId }: Session): string {
  const parentSession = parentId || undefined;
  return `${JSON.stringify({ type: 'session', version: 3, id, timestamp: createdAt, cwd, parentSession })}\n`;
}

/** Gives the title. pi goes on from a file's last line, so hanging this from the leaf gives the leaf too. */
export function titleLine({ title, leafId, cursor, updatedAt = new Date(0) }: Session): string {
  const node = { id: `title-${cursor}`, parentId: aliasOf(leafId), timestamp: updatedAt.toISOString() };
  return lineOf(node, { type: 'session_info', name: title }, {});
}
