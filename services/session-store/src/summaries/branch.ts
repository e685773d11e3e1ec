import { type EntryPlace, SummaryOrder, SummaryReason } from '@coppice/protocol';
import type { SessionChange } from '../change/session-change';
import { positionAt } from '../tree/position';

/** For what lies between the leaf and the last entry that it shares with the destination, if any message does. */
export async function branchSummaryOrder(
  { sql, session, stored }: SessionChange,
  destinationId: number,
  focus: string,
): Promise<SummaryOrder | undefined> {
  // Two paths that meet in a segment share it from its start.
  const [row] = await sql<{ id: number | null }[]>`
    select max(least(leaving.last_id, reaching.last_id)) as id
    from path_spans(${session.id}, ${session.leafId}, 0) as leaving
      join path_spans(${session.id}, ${destinationId}, 0) as reaching using (first_id)`;
  const sharedId = row?.id ?? 0;
  if (messagesOn((await positionAt(sql, stored, sharedId)).place) === messagesOn(stored.leaf))
    return undefined;
  return SummaryOrder.create({ reason: SummaryReason.BRANCH, focus, destinationId, sharedId });
}

function messagesOn(place: EntryPlace | undefined): number {
  const { userMessages = 0, assistantMessages = 0, toolResults = 0 } = place?.counts ?? {};
  return userMessages + assistantMessages + toolResults;
}
