import { type EmbeddedPostgres, openEmbeddedPostgres } from '@coppice/embedded-postgres';
import { leaveStopNote } from '@coppice/profile/gateway-record';
import { describeError } from '@coppice/protocol';
import { POSTGRES_OPTIONS } from '@coppice/session-store/sql';
import { databaseDir } from '../home/data-dirs';
import { reportStart } from '../lifetime';
import type { EmbeddedHost } from './embedded-parts';

/** Long enough for the calls that failed with the database to tell their clients why. */
const LAST_REPLIES_MS = 500;

export function openDatabase(host: EmbeddedHost, onStarting: () => void): Promise<EmbeddedPostgres> {
  return openEmbeddedPostgres({
    dir: databaseDir(host.home, 'embedded'),
    options: POSTGRES_OPTIONS,
    onStarting,
    onFatal: (error) => giveUp(host, describeError(error)),
  });
}

/** With the database gone nothing can be handed over, so there is no clean stop to wait for. */
function giveUp({ home, claimed, lifetime }: EmbeddedHost, reason: string): void {
  setTimeout(() => process.exit(1), LAST_REPLIES_MS);
  lifetime.log.fatal(reason);
  claimed.updateRecord({ phase: 'stopping' });
  void reportStart({ ready: false, reason });
  leaveStopNote(home, `Coppice stopped at ${new Date().toISOString()}. ${reason}`);
}
