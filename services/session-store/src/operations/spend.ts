import type { CommitStepRequest, GetSpendRequest, GetSpendResponse, Usage } from '@coppice/protocol';
import { oneLine } from '@coppice/thread';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../store';

const LANES = 64;
const MAX_MODEL_CHARACTERS = 200;
const USUAL_DAYS = 30;
const MAX_DAYS = 366;

/** Adds a step's model calls to the day's totals, in the step's own commit. */
export function recordSpend(change: SessionChange, { spent, entries }: CommitStepRequest): void {
  const { sql, session } = change;
  const replies = entries.flatMap(({ kind }) =>
    kind?.$case === 'assistantMessage' ? kind.assistantMessage : [],
  );
  // In one order, so that two commits can't each hold a row that the other needs.
  for (const { model, usage } of [...spent, ...replies].sort((a, b) =>
    a.model.localeCompare(b.model, 'en'),
  )) {
    if (!usage || usage.inputTokens + usage.outputTokens === 0) continue;
    change.write(sql`
      insert into spend as total values (
        (now() at time zone 'utc')::date, ${session.profile}, ${oneLine(model.replaceAll('\0', ''), MAX_MODEL_CHARACTERS)},
        ${parseInt(session.id.slice(-2), 16) % LANES}, ${usage.inputTokens}, ${usage.outputTokens},
        ${usage.cacheReadTokens}, ${usage.cacheWriteTokens}, ${usage.costUsd}
      )
      on conflict (day, profile, model, lane) do update set
        input_tokens = total.input_tokens + excluded.input_tokens,
        output_tokens = total.output_tokens + excluded.output_tokens,
        cache_read_tokens = total.cache_read_tokens + excluded.cache_read_tokens,
        cache_write_tokens = total.cache_write_tokens + excluded.cache_write_tokens,
        cost_usd = total.cost_usd + excluded.cost_usd`);
  }
}

export async function getSpend(
  { sql, caller: { profiles } }: Store,
  request: GetSpendRequest,
): Promise<GetSpendResponse> {
  const days = Math.min(request.days || USUAL_DAYS, MAX_DAYS);
  const rows = await sql<(Usage & { day: string; model: string })[]>`
    select to_char(day, 'YYYY-MM-DD') as day, model, sum(cost_usd) as "costUsd",
      sum(input_tokens)::bigint as "inputTokens", sum(output_tokens)::bigint as "outputTokens",
      sum(cache_read_tokens)::bigint as "cacheReadTokens", sum(cache_write_tokens)::bigint as "cacheWriteTokens"
    from spend
    where day > (now() at time zone 'utc')::date - ${days}::integer
      and (${profiles.length === 0} or profile = any(${profiles}::text[]))
    group by 1, 2 order by 1, 2`;
  return { spend: rows.map(({ day, model, ...usage }) => ({ day, model, usage })) };
}
