import type { ServerName } from './catalog';

export interface User {
  readonly uid: number;
  readonly gid: number;
}

const NOBODY: User = { uid: 65534, gid: 65534 };

/** Postgres refuses to run as root, so root runs it as `nobody`. Undefined means the current user. */
export function runAs(name: ServerName): User | undefined {
  return name === 'postgres' && process.getuid?.() === 0 ? NOBODY : undefined;
}
