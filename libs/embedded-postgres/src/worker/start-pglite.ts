import { PGlite } from '@electric-sql/pglite';
import { describeError } from '@coppice/protocol/problem';
import type { DurableFs } from './durable-fs';

const SETTINGS = [
  'fsync=on',
  // fdatasync, the default, never leaves WebAssembly.
  'wal_sync_method=fsync',
  // They fill as the database grows and are never given back, while the system's own cache is.
  'shared_buffers=16MB',
  // ANALYZE reads 300 times as many rows into memory, which WebAssembly never gives back.
  'default_statistics_target=10',
  'max_wal_size=64MB',
  'min_wal_size=32MB',
  // So the log holds the cause of a crash, and never a user's text.
  'log_min_messages=fatal',
  'log_min_error_statement=panic',
  'log_line_prefix=',
];

/** How PGlite's main loop reports an ordinary SQL error. */
const STATUS_SQL_ERROR = 100;

interface MainLoop {
  _PostgresMainLoopOnce: () => void;
}

/** PGlite's first query lists the array types, which only its own client needs. */
class BarePglite extends PGlite {
  override async _initArrayTypes(): Promise<void> {}
}

/** `onFatal` must not return: Postgres's memory can't be trusted after it. */
export async function startPglite(fs: DurableFs, onFatal: (reason: string) => never): Promise<PGlite> {
  let cause: string | undefined;
  const crash = (error: unknown): never => onFatal(cause ?? describeError(error));

  const pglite = new BarePglite({
    fs,
    startParams: [
      ...PGlite.defaultStartParams.filter((parameter) => parameter !== '-F'),
      ...SETTINGS.flatMap((setting) => ['-c', setting]),
    ],
    onStderr(line) {
      cause ??= /(?:FATAL|PANIC): +(.*)/.exec(line)?.[1];
      if (line.startsWith('PANIC:')) crash(line);
      return false;
    },
  });
  await pglite.waitReady.catch(crash);

  // PGlite swallows whatever its main loop throws and calls it again, for ever if Postgres has crashed.
  const module = pglite.Module as unknown as MainLoop;
  const loopOnce = module._PostgresMainLoopOnce;
  module._PostgresMainLoopOnce = () => {
    try {
      loopOnce();
    } catch (error) {
      if ((error as { status?: unknown }).status !== STATUS_SQL_ERROR) crash(error);
      throw error;
    }
  };
  return pglite;
}
