import { type Caller, Entry, mayUseProfile, RunState, StoredSession } from '@coppice/protocol';
import { LRUCache } from 'lru-cache';
import type { SessionRow } from '../rows/sessions';
import type { SessionChange } from './session-change';

const MAX_BYTES = 16 * 1024 * 1024;
const MAX_BYTES_EACH = 64 * 1024;
const TTL_MS = 60_000;
/** When several stores change the same sessions, each stale row costs a failed commit. */
const SUSPEND_MS = 60_000;

interface CachedSession {
  readonly profile: string;
  readonly revision: number;
  readonly record: Uint8Array;
  readonly appended: readonly Uint8Array[];
}

/**
 * The sessions that this store has just committed, so that a turn's next change needn't read its own write back.
 * A row may be stale. A change that is based on one fails at its commit, and is decided again.
 */
export class SessionCache {
  readonly #byId = new LRUCache<string, CachedSession>({
    maxSize: MAX_BYTES,
    maxEntrySize: MAX_BYTES_EACH,
    sizeCalculation: ({ record, appended }) =>
      appended.reduce((sum, { length }) => sum + length, record.length),
    ttl: TTL_MS,
    ttlAutopurge: true,
  });
  #suspendedUntil = 0;

  put({ session, basis, entries }: SessionChange, record: Uint8Array): void {
    // The cache doesn't know the database's clock, so an overdue run must be read again.
    if (session.deleted || basis.overdueMs > 0 || performance.now() < this.#suspendedUntil) {
      this.#byId.delete(session.id);
      return;
    }
    // An input's entries are kept for the claim that follows. The runner already has those that it wrote.
    const isInput = session.activeRun?.state === RunState.QUEUED;
    const appended = isInput ? entries.map((entry) => Entry.encode(entry).finish()) : [];
    this.#byId.set(session.id, { profile: session.profile, revision: basis.revision + 1, record, appended });
  }

  /** The row's `overdueMs` is always 0: a lease is renewed without a new revision, so the cache can't know it. */
  get(sessionId: string, caller: Caller): SessionRow | undefined {
    const cached = this.#byId.get(sessionId);
    if (!cached || !mayUseProfile(caller, cached.profile)) return undefined;
    const appended = cached.appended.map((bytes) => Entry.decode(bytes));
    return { stored: StoredSession.decode(cached.record), revision: cached.revision, overdueMs: 0, appended };
  }

  /** Another store changed this session first. If its row was cached, stop using the cache for a minute. */
  suspend(sessionId: string): void {
    if (!this.#byId.has(sessionId)) return;
    this.#byId.clear();
    this.#suspendedUntil = performance.now() + SUSPEND_MS;
  }
}
