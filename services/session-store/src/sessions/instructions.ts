import type { SessionChange } from '../change/session-change';
import type { Sql } from '../database/sql';

// A session keeps the instructions that it began with until it is reloaded, so that every request begins with
// the same bytes, whichever runner sends it and whatever has been edited since.

export function saveInstructions(change: SessionChange, text: string): void {
  change.stored.instructionsRevision = change.basis.revision;
  change.write(change.sql`
    insert into session_instructions (session_id, text) values (${change.session.id}, ${Buffer.from(text)})
    on conflict (session_id) do update set text = excluded.text`);
}

export function forgetInstructions(change: SessionChange): void {
  change.stored.instructionsRevision = 0;
  change.write(change.sql`delete from session_instructions where session_id = ${change.session.id}`);
}

export async function readInstructions(sql: Sql, sessionId: string): Promise<string> {
  const [row] = await sql<
    { text: Buffer }[]
  >`select text from session_instructions where session_id = ${sessionId}`;
  return row?.text.toString() ?? '';
}
