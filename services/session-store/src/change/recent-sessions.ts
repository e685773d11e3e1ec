import { type Caller, Entry, mayUseProfile, RunState, StoredSession } from '@coppice/protocol';
import { LRUCache } from 'lru-cache';
import type { SessionRow } from '../sessions/read';
import type { SessionChange } from './session-change';

const MAX_BYTES = 16 * 1024 * 1024;
const MAX_BYTES_EACH = 64 * 1024;
const KEEP_MS = 60_000;
/** Where several stores take turns on a session, each wrong guess would cost a failed commit. */
const DOUBT_MS = 60_000;

interface Recent {
  readonly profile: string;
  readonly revision: number;
  readonly record: Uint8Array;
  readonly appended: readonly Uint8Array[];
}

/**
 * The sessions that this store has just committed, so that a turn's next change needn't read its own write back.
 * It is only a guess: a change to a session that has moved on fails as any other that loses a race.
 */
export class RecentSessions {
  private readonly byId = new LRUCache<string, Recent>({
    maxSize: MAX_BYTES,
    maxEntrySize: MAX_BYTES_EACH,
    sizeCalculation: ({ record, appended }) =>
      appended.reduce((sum, { length }) => sum + length, record.length),
    ttl: KEEP_MS,
  });
  private doubtedUntil = 0;

  remember({ session, basis, entries }: SessionChange, record: Uint8Array): void {
    // A guess knows nothing of the database's clock, so a run that is overdue must be read again.
    if (session.deleted || basis.overdueMs > 0 || performance.now() < this.doubtedUntil) {
      this.byId.delete(session.id);
      return;
    }
    // Only the runner has yet to see an input's entries. It wrote the others itself.
    const isInput = session.activeRun?.state === RunState.QUEUED;
    const appended = isInput ? entries.map((entry) => Entry.encode(entry).finish()) : [];
    this.byId.set(session.id, { profile: session.profile, revision: basis.revision + 1, record, appended });
  }

  /** Its `overdueMs` says nothing of a lease, which is renewed with no new revision. */
  guess(sessionId: string, caller: Caller): SessionRow | undefined {
    const recent = this.byId.get(sessionId);
    if (!recent || !mayUseProfile(caller, recent.profile)) return undefined;
    const appended = recent.appended.map((bytes) => Entry.decode(bytes));
    return { stored: StoredSession.decode(recent.record), revision: recent.revision, overdueMs: 0, appended };
  }

  /** After a lost race. */
  doubt(sessionId: string): void {
    if (!this.byId.has(sessionId)) return;
    this.byId.clear();
    this.doubtedUntil = performance.now() + DOUBT_MS;
  }
}
