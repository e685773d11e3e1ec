import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { violatedConstraint } from '../database/errors';
import { readRevision, readSession, type SessionRow } from '../sessions/read';
import type { Store } from '../store';
import { announce } from './announce';
import { commit } from './commit';
import { SessionChange } from './session-change';

const MAX_TRIES = 50;
const LOST_RACE = new Set([
  'sessions_change_is_current',
  'sessions_pkey',
  'entry_ranges_have_an_owner',
  'blob_references_sha256_fkey',
]);

type Decide<Result> = (change: SessionChange) => Result | Promise<Result>;

/**
 * Reads a session, lets `decide` work out a change, and commits it. If another store changed the session
 * meanwhile, `decide` runs again on the new state, so it must have no effect outside its change.
 *
 * No lock is held between round trips, so a frozen store blocks nobody.
 */
export function changeSession<Result>(
  store: Store,
  sessionId: string,
  decide: Decide<Result>,
  read: () => Promise<SessionRow> = () => readSession(store, sessionId),
): Promise<Result> {
  return store.turns.take(sessionId, async () => {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const decided = await tryChange(store, new SessionChange(store.sql, await read()), decide);
      if (decided) return decided.result;
      store.recent.doubt(sessionId);
    }
    throw new CoppiceError(ProblemCode.UNAVAILABLE, 'The session is changing too fast. Try again.');
  });
}

async function tryChange<Result>(
  store: Store,
  change: SessionChange,
  decide: Decide<Result>,
): Promise<{ result: Result } | undefined> {
  // `decide` may read more rows. Where no commit proves that they were of one revision, this does.
  const isCurrent = async (): Promise<boolean> =>
    (await readRevision(store.sql, change.session.id)) === change.basis.revision;

  let result: Result;
  try {
    result = await decide(change);
  } catch (error) {
    if (await isCurrent()) throw error;
    return undefined;
  }
  if (change.isEmpty && change.basis.revision > 0) return (await isCurrent()) ? { result } : undefined;

  try {
    await applyChange(store, change);
  } catch (error) {
    if (LOST_RACE.has(violatedConstraint(error) ?? '')) return undefined;
    throw error;
  }
  return { result };
}

/** For a change that can't be decided again. It fails if another came first. */
export async function applyChange(store: Store, change: SessionChange): Promise<void> {
  store.recent.remember(change, await commit(change));
  announce(store, change);
  for (const follower of Object.values(store.followers)) follower.notice(change.session.id);
}
