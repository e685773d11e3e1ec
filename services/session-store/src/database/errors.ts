import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';

/** SQLSTATE classes for a lost connection, a server that is starting or stopping, and one out of resources. */
const PASSING_SQLSTATE = /^(08|53|57P)/;
const LOST_CONNECTION =
  /^(CONNECT(ION)?_\w+|E(CONN\w+|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN|HOSTUNREACH|NETUNREACH))$/;
const DISK_FULL = '53100';

interface DatabaseError {
  readonly code?: unknown;
  readonly constraint_name?: unknown;
}

export function violatedConstraint(error: unknown): string | undefined {
  const name = (error as DatabaseError | undefined)?.constraint_name;
  return typeof name === 'string' ? name : undefined;
}

/** Whether the database as a whole failed, and not a statement. */
export function isOutage(error: unknown): boolean {
  return explainDatabaseError(error) !== error;
}

/** Names the failures that are the database's and not ours. Any other error is returned as it is. */
export function explainDatabaseError(error: unknown): unknown {
  const code = (error as DatabaseError | undefined)?.code;
  if (typeof code !== 'string') return error;
  if (code === DISK_FULL) {
    // A read can fail so too, long after a message was stored.
    const message = "The database's disk is full. Free some space, then try again.";
    return new CoppiceError(ProblemCode.STORAGE_FULL, message, { cause: error, retryable: true });
  }
  if (PASSING_SQLSTATE.test(code) || LOST_CONNECTION.test(code)) {
    const message = `The database can't be reached: ${describeError(error)}`;
    return new CoppiceError(ProblemCode.UNAVAILABLE, message, { cause: error });
  }
  return error;
}
