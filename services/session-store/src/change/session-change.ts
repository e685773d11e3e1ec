import {
  type Entry,
  type EntryBody,
  type EntryPlace,
  type Event,
  required,
  type Run,
  type RunProgress,
  type Session,
  type StoredSession,
} from '@coppice/protocol';
import { applyEvent, fileChangesOf, roleOf } from '@coppice/thread';
import type { Sql, Statement } from '../database/sql';
import { insertBlobReferences, placeOf, toEntryRow } from '../rows/entries';
import type { SessionRow } from '../rows/sessions';
import type { TurnRows } from '../rows/turn-rows';

/**
 * One change to one session, decided in memory from the state that was read. Nothing reaches the database
 * until it is committed, whole, and only if no other change came first.
 */
export class SessionChange {
  readonly now = new Date();
  /** What lists are to show as the session's last activity. */
  activeAt = this.now;
  readonly stored: StoredSession;
  readonly events: Event[] = [];
  readonly rows: TurnRows = { entries: [], runs: [], inputs: [], spend: [] };
  /** These run after the rows are written. */
  readonly statements: Statement[] = [];

  constructor(
    readonly sql: Sql,
    readonly basis: SessionRow,
    /** Whose request it is. Empty for a service's own. */
    readonly person = '',
  ) {
    this.stored = { ...basis.stored };
  }

  get session(): Session {
    return required(this.stored.session, 'the session');
  }

  get run(): Run {
    return required(this.session.activeRun, 'the active run');
  }

  get progress(): RunProgress {
    return required(this.stored.progress, "the active run's progress");
  }

  /** The entries that this change has appended so far. */
  get entries(): Entry[] {
    return this.events.flatMap(({ change }) => (change?.$case === 'entry' ? [change.entry] : []));
  }

  /** Whether anything is to be committed. */
  get isEmpty(): boolean {
    return (
      this.events.length === 0 &&
      this.statements.length === 0 &&
      this.rows.spend.length === 0 &&
      this.stored.progress === this.basis.stored.progress
    );
  }

  write(...statements: Statement[]): void {
    this.statements.push(...statements);
  }

  emit(change: Event['change']): void {
    const event = { cursor: this.session.cursor + 1, change };
    this.events.push(event);
    this.stored.session = applyEvent(this.session, event);
  }

  updateSession(fields: Partial<Session>): void {
    const cursor = this.session.cursor + 1;
    this.emit({ $case: 'session', session: { ...this.session, archived: false, ...fields, cursor } });
  }

  updateRun(fields: Partial<Run>): void {
    this.emit({ $case: 'run', run: { ...this.run, ...fields } });
  }

  /** Changes the run without an event. The caller must emit one later in the same change. */
  noteRun(fields: Partial<Run>): void {
    this.stored.session = { ...this.session, activeRun: { ...this.run, ...fields } };
  }

  updateProgress(fields: Partial<RunProgress>): void {
    this.stored.progress = { ...this.progress, ...fields };
  }

  /** See RunProgress.people. */
  addPeople(people: readonly string[]): void {
    const known = this.stored.progress?.people;
    const added = people.filter((person) => person !== '' && !known?.includes(person));
    if (known && added.length > 0) this.updateProgress({ people: [...new Set([...known, ...added])] });
  }

  /** Adds a child of the leaf, which becomes the leaf unless it is an aside. */
  append(kind: EntryBody['kind'], author = ''): Entry {
    return this.appendAt(this.session.leafId, required(this.stored.leaf, "the leaf's place"), kind, author);
  }

  /** Makes another entry the leaf, and appends to that. */
  appendAt(parentId: number, parent: EntryPlace, kind: EntryBody['kind'], author = ''): Entry {
    const id = this.stored.lastEntryId + 1;
    const body = author ? { kind, author } : { kind };
    const isAside = roleOf(body) === 'aside';
    const runId = isAside ? '' : (this.session.activeRun?.id ?? '');
    const entry = { id, parentId, createdAt: this.now, runId, body };
    const place = placeOf(entry, parent, this.stored.firstOwnEntryId);

    this.rows.entries.push(toEntryRow(this.session.id, { ...entry, place }));
    this.write(...insertBlobReferences(this.sql, this.session.id, [entry]));
    this.stored.lastEntryId = id;
    if (this.stored.progress && fileChangesOf(body).length > 0) this.updateProgress({ changedFiles: true });
    this.stored.leaf = isAside ? parent : place;
    this.emit({ $case: 'entry', entry });
    return entry;
  }
}
