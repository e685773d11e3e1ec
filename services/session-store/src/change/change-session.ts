import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { violatedConstraint } from '../database/errors';
import { checkHostsServe } from '../rows/hosts';
import { readRevision, readSession, type SessionRow } from '../rows/sessions';
import { announce } from './announce';
import { SessionChange } from './session-change';
import type { Store } from './store';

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
  return store.mutex.runExclusive(sessionId, async () => {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const decided = await tryChange(
        store,
        new SessionChange(store.sql, await read(), store.caller.person),
        decide,
      );
      if (decided) return decided.result;
      store.cache.suspend(sessionId);
    }
    throw new CoppiceError(ProblemCode.UNAVAILABLE, 'The session is changing too fast. Try again.');
  });
}

async function tryChange<Result>(
  store: Store,
  change: SessionChange,
  decide: Decide<Result>,
): Promise<{ result: Result } | undefined> {
  // `decide` may read more rows. If nothing is committed, this check proves that they all had the same revision.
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

/** Commits and announces a change, with no retry. It throws if another change came first. */
export async function applyChange(store: Store, change: SessionChange): Promise<void> {
  const { person } = store.caller;
  if (person) {
    const { revision, stored } = change.basis;
    // An import's staging is a tombstone until it becomes the session.
    const before = revision === 0 || stored.session?.deleted ? undefined : stored.session;
    await checkHostsServe(store, before, change.session);
    change.addPeople([person]);
  }
  store.cache.put(change, await store.commits.add(change));
  announce(store, change);
  for (const follower of Object.values(store.followers)) follower.notify(change.session.id);
}

/** The row may be stale, so use it only with `changeSession`, which detects that. */
export async function readCachedSession(store: Store, sessionId: string): Promise<SessionRow> {
  return store.cache.get(sessionId, store.caller) ?? readSession(store, sessionId);
}
