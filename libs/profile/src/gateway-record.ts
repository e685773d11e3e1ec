import { mkdirSync, openSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import type { Home } from './home';
import type { Build } from './installation';
import { isRunning, type ProcessIdentity } from './process-identity';

export * from './installation';
export * from './process-identity';
export * from './stop-note';

export type GatewayMode = 'embedded' | 'stack';

export interface RecordedService extends ProcessIdentity {
  readonly name: string;
  /** False from its start until it can work. */
  readonly ready: boolean;
  /** Where a gateway listens. */
  readonly socket?: string;
  readonly grpcAddress?: string;
}

/** What runs in a home. Only the holder of the home's lock writes it; `pid` is that process. */
export interface GatewayRecord extends ProcessIdentity {
  readonly mode: GatewayMode;
  /** From `folderIdOf`. It tells the home from a copy, which has this record too. Earlier releases wrote none. */
  readonly folderId?: string;
  /** The services are a thread of another program, which nobody but that program may stop or replace. */
  readonly hosted?: boolean;
  readonly build: Build;
  readonly phase: 'starting' | 'ready' | 'stopping';
  /** What a user who waits for the start should be told, oldest first. */
  readonly notices: readonly string[];
  /** The path of the first gateway's Unix socket. */
  readonly socket: string;
  /** The first gateway's host:port. Empty until it is known. */
  readonly grpcAddress: string;
  /** Whether `grpcAddress` speaks TLS. The socket never does. */
  readonly tls: boolean;
  /** Embedded, all have the record's own pid. A stack also lists postgres, nats and redis. */
  readonly services: readonly RecordedService[];
}

/** The command that happens to start the background process. Its variables are for this profile and project. */
export interface Starter {
  readonly profile: string;
  /** Empty if its directory has been deleted. */
  readonly cwd: string;
}

/** Holds the `Starter` as JSON, in the background process's environment. */
export const STARTER_VARIABLE = 'COPPICE_STARTER';

/**
 * For a background process. Left to itself, Node 24 keeps 100 MB for new objects, yet begins with so little room that
 * it collects garbage all through the start. These flags count only on a process's command line.
 */
export const HEAP_FLAGS = [
  '--min-semi-space-size=8',
  '--max-semi-space-size=8',
  '--initial-old-space-size=64',
];

/** What a `coppice serve` process tells the process that started it. */
export type StartReport = { readonly ready: true } | { readonly ready: false; readonly reason: string };

/** The exit code of `coppice serve` when another process already serves the home (EX_TEMPFAIL). */
export const EXIT_HOME_IN_USE = 75;

export function recordPath(home: Home): string {
  return join(home.dataDir, 'gateway.json');
}

/** Held by whoever serves the home, or moves it. */
export function lockPath(home: Home): string {
  return join(home.dataDir, 'lock');
}

/** The output of the embedded process, when a command started it. */
export function gatewayLogPath(home: Home): string {
  return join(home.stateDir, 'logs', 'gateway.log');
}

export function openGatewayLog(home: Home, path: string = gatewayLogPath(home)): number {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    return openSync(path, 'a', 0o600);
  } catch (cause) {
    throw new CoppiceError(
      ProblemCode.UNAVAILABLE,
      `Coppice can't write in its home, ${home.dataDir}: ${describeError(cause)}. Put that right, or set COPPICE_HOME to another folder.`,
      { cause, retryable: false },
    );
  }
}

/** The same by whatever link or mount the home is reached, and different for a copy, even one at the same path. */
export function folderIdOf(home: Home): string {
  const { dev, ino } = statSync(home.dataDir, { bigint: true });
  return `${dev}:${ino}`;
}

/** The record as it was last written, unless it came with a copy of another home. Its process may be long gone. */
export function readRecord(home: Home): GatewayRecord | undefined {
  try {
    const record = JSON.parse(readFileSync(recordPath(home), 'utf8')) as GatewayRecord | null;
    if (!record || !Array.isArray(record.services)) return undefined;
    return record.folderId === undefined || record.folderId === folderIdOf(home) ? record : undefined;
  } catch (error) {
    // A power cut can leave the file empty, and then its writer is gone too.
    if (error instanceof SyntaxError) return undefined;
    if (['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

export function readLiveRecord(home: Home): GatewayRecord | undefined {
  const record = readRecord(home);
  return record && isRunning(record) ? record : undefined;
}

export function writeRecord(home: Home, record: GatewayRecord): void {
  const draft = `${recordPath(home)}.draft`;
  writeFileSync(draft, `${JSON.stringify(record, undefined, 2)}\n`, { mode: 0o600 });
  renameSync(draft, recordPath(home));
}

export function removeRecord(home: Home): void {
  rmSync(recordPath(home), { force: true });
}
