import { derivedId } from '@coppice/protocol';
import type { Sql } from '../database/sql';

export interface Choice {
  readonly id: string;
  /** `present`: the profile has the session. `staged`: an unfinished restore left rows under the id. */
  readonly state: 'free' | 'staged' | 'present';
}

/**
 * A session keeps its id, unless another profile's session or a deleted one has that. The id that it gets then
 * follows from the old one, so the same restore again finds it.
 */
export async function chooseIds(
  sql: Sql,
  profile: string,
  ids: readonly string[],
): Promise<Map<string, Choice>> {
  const choices = new Map<string, Choice>();
  const candidates = new Map(ids.map((id) => [id, id]));
  while (candidates.size > 0) {
    const rows = await sql<{ id: string; state: Choice['state'] | 'taken' }[]>`
      select id, case
        when restore_id is not null then 'staged'
        when deleted_at is null and profile = ${profile} then 'present'
        else 'taken'
      end as state
      from sessions where id = any(${[...candidates.values()]}::uuid[])`;
    const states = new Map(rows.map(({ id, state }) => [id, state]));
    for (const [original, id] of candidates) {
      const state = states.get(id) ?? 'free';
      if (state === 'taken') {
        candidates.set(original, derivedId('restored', profile, id));
      } else {
        choices.set(original, { id, state });
        candidates.delete(original);
      }
    }
  }
  return choices;
}
