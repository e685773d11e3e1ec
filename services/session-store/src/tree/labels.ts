import { EntryBody, type Session, type SetLabelRequest } from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { Sql } from '../database/sql';
import { checkVisible } from '../entries/visible';
import type { Store } from '../store';

export function setLabel(store: Store, { sessionId, entryId, text }: SetLabelRequest): Promise<Session> {
  return changeSession(store, sessionId, async (change) => {
    await checkVisible(store.sql, sessionId, entryId);
    const labels = await readLabels(store.sql, sessionId, entryId, entryId);
    if (text !== (labels.get(entryId) ?? ''))
      change.append({ $case: 'label', label: { targetId: entryId, text } });
    return change.session;
  });
}

/**
 * The current labels of the entries from one id to another. A label counts wherever it hangs in what the session
 * holds, which is how a fork of one path has that path's labels without a copy.
 */
export async function readLabels(
  sql: Sql,
  sessionId: string,
  firstId: number,
  lastId: number,
): Promise<Map<number, string>> {
  const rows = await sql<{ body: Uint8Array }[]>`
    select distinct on (labelled_id) body
    from held_spans(${sessionId}) as spans, lateral (
      select id, labelled_id, body from entries
      where owner_id = spans.owner_id and labelled_id between ${firstId} and ${lastId} offset 0
    ) as label
    where id between first_id and last_id
    order by labelled_id, id desc`;
  const labels = new Map<number, string>();
  for (const row of rows) {
    const { kind } = EntryBody.decode(row.body);
    if (kind?.$case === 'label' && kind.label.text !== '') labels.set(kind.label.targetId, kind.label.text);
  }
  return labels;
}
