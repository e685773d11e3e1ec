import { randomUUID } from 'node:crypto';
import {
  CoppiceError,
  type NewSession,
  ProblemCode,
  required,
  Session,
  type SessionKind,
} from '@coppice/protocol';
import { commit } from '../../change/commit';
import { SessionChange } from '../../change/session-change';
import { violatedConstraint } from '../../database/errors';
import type { Sql, Statement } from '../../database/sql';
import { emptySession, type SessionRow } from '../../rows/sessions';

/**
 * An owner for entries that nobody is to see yet. It is a tombstone until it is published, so gc frees whatever a
 * failed import leaves, by the rule that it has for deleted sessions.
 */
export class Staging {
  readonly id = randomUUID();
  #row: SessionRow;
  readonly #sql: Sql;

  constructor(sql: Sql, wanted: NewSession, kind: SessionKind) {
    this.#sql = sql;
    const stored = emptySession(this.id, wanted, '');
    const { id, profile } = required(stored.session, 'the session');
    const session = Session.create({ id, profile, kind, deleted: true });
    this.#row = { stored: { ...stored, session }, revision: 0, overdueMs: 0 };
  }

  get row(): SessionRow {
    return this.#row;
  }

  /** One short transaction. It also restarts gc's write grace. */
  async write(statements: Statement[]): Promise<void> {
    const change = new SessionChange(this.#sql, this.#row);
    change.write(...statements);
    await commit(change).catch((error: unknown) => {
      throw explainLostRace(error);
    });
    this.#row = { ...this.#row, revision: this.#row.revision + 1 };
  }

  /** For the transaction of another session that takes the entries over: fails it if gc has begun on them. */
  fence(): Statement {
    return this.#sql`
      update sessions set revision = revision + 1, decided_at_revision = ${this.#row.revision} where id = ${this.id}`;
  }
}

export function explainLostRace(error: unknown): unknown {
  return ['sessions_change_is_current', 'imports_pkey'].includes(violatedConstraint(error) ?? '')
    ? overtakenError()
    : error;
}

export function overtakenError(): CoppiceError {
  const message =
    'The import was overtaken by another change to its session, or it stalled for longer than gc waits. ' +
    'Nothing of it was kept. Run it again.';
  return new CoppiceError(ProblemCode.CONFLICT, message);
}
