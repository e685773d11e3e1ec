import { Equipment, type ReadInstructionsResponse } from '@coppice/protocol';
import type { SessionChange } from '../change/session-change';
import type { Sql } from '../database/sql';

// A session keeps the instructions and the tools that it began with until it is reloaded, so that every request
// begins with the same bytes, whichever runner sends it and whatever has been edited since.

export function saveInstructions(
  change: SessionChange,
  { instructions, equipment = Equipment.create() }: ReadInstructionsResponse,
): void {
  change.stored.instructionsRevision = change.basis.revision;
  change.write(change.sql`
    insert into session_instructions (session_id, text, equipment)
    values (${change.session.id}, ${Buffer.from(instructions)}, ${Equipment.encode(equipment).finish()})
    on conflict (session_id) do update set text = excluded.text, equipment = excluded.equipment`);
}

export function forgetInstructions(change: SessionChange): void {
  change.stored.instructionsRevision = 0;
  change.stored.instructionsOutdated = false;
  change.write(change.sql`delete from session_instructions where session_id = ${change.session.id}`);
}

export async function readInstructions(sql: Sql, sessionId: string): Promise<ReadInstructionsResponse> {
  const [row] = await sql<
    { text: Buffer; equipment: Buffer }[]
  >`select text, equipment from session_instructions where session_id = ${sessionId}`;
  return { instructions: row?.text.toString() ?? '', equipment: row && Equipment.decode(row.equipment) };
}
