import type { NavigateRequest, NavigateResponse, UserMessage } from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import { type EntryRow, toEntry } from '../entries/read';
import { readVisible } from '../entries/visible';
import { beginRun } from '../runs/begin';
import { findRun } from '../runs/read';
import { checkIdle } from '../sessions/settings';
import type { Store } from '../store';
import { branchSummaryOrder } from '../summaries/branch';
import { moveLeaf } from './move-leaf';
import { leafFor } from './position';

interface Landing {
  readonly leafId: number;
  readonly message: UserMessage | undefined;
}

export function navigate(store: Store, request: NavigateRequest): Promise<NavigateResponse> {
  const { sessionId, entryId, summarize, focus, runId } = request;
  return changeSession(store, sessionId, async (change) => {
    const { leafId, message } = await landingFor(change, entryId);
    const earlier = summarize ? await findRun(change, runId) : undefined;
    if (earlier) return { session: change.session, message, run: earlier };

    checkIdle(change.session, 'go to another entry');
    const summary = summarize ? await branchSummaryOrder(change, leafId, focus) : undefined;
    if (summary) beginRun(change, { id: runId, summary });
    else await moveLeaf(change, leafId);
    return { session: change.session, message, run: change.session.activeRun };
  });
}

async function landingFor(change: SessionChange, entryId: number): Promise<Landing> {
  if (entryId === 0) return { leafId: 0, message: await readFirstPrompt(change) };
  const entry = await readVisible(change.sql, change.session.id, entryId);
  const kind = entry.body?.kind;
  return kind?.$case === 'userMessage'
    ? { leafId: entry.parentId, message: kind.userMessage }
    : { leafId: leafFor(entry), message: undefined };
}

/** The active thread's or, if that has none, the session's. */
async function readFirstPrompt({ sql, session, stored }: SessionChange): Promise<UserMessage | undefined> {
  const spans = stored.leaf?.counts?.userMessages
    ? sql`path_spans(${session.id}, ${session.leafId}, 0)`
    : sql`visible_spans(${session.id}, 0)`;
  const [row] = await sql<EntryRow[]>`
    select prompt.* from ${spans} as spans, lateral (
      select id, parent_id, created_at, run_id, body from entries
      where owner_id = spans.owner_id and id between first_id and last_id and kind = 'userMessage'
      order by id limit 1
    ) as prompt
    order by id limit 1`;
  const kind = row && toEntry(row).body?.kind;
  return kind?.$case === 'userMessage' ? kind.userMessage : undefined;
}
