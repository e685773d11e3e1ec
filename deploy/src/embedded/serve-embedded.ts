import { isMainThread } from 'node:worker_threads';
import { releaseReserveIfFull } from '@coppice/profile/disk-reserve';
import { gatewayLogPath, openGatewayLog, resetStopNote } from '@coppice/profile/gateway-record';
import { type Environment, findHome, type Home } from '@coppice/profile/home';
import { refreshLoginScript } from '@coppice/profile/login-script';
import { DEFAULT_PROFILE } from '@coppice/protocol';
import { createLogger, sendLogsTo } from '@coppice/runtime/logger';
import { startTracing } from '@coppice/runtime/start-tracing';
import { type ClaimedHome, claimHome } from '../home/claim-home';
import { keepReserve, usingReserveText } from '../home/reserve';
import { Lifetime } from '../lifetime';
import { preloadServices, SERVICE_NAMES, SERVICES } from '../services';
import { keepLogBounded } from './bounded-log';
import { openDatabase } from './open-database';

/** A waiting client tries to reconnect at least once a second. */
const RESEND_WAIT_MS = 2000;

export async function serveEmbedded(env: Environment): Promise<void> {
  const home = findHome(env);
  const tookReserve = releaseReserveIfFull(home);
  if (!isMainThread) sendLogsTo(openGatewayLog(home));
  const lifetime = new Lifetime(createLogger('embedded'));
  await lifetime.run(async () => {
    const claimed = await claimHome(home, 'embedded', lifetime);
    // Only a command that starts it in the background opens a channel to it.
    claimed.announce(process.send ? 'Starting Coppice in the background.' : 'Starting Coppice.');
    if (tookReserve) claimed.announce(usingReserveText(home));
    keepLogBounded(gatewayLogPath(home), lifetime);
    resetStopNote(home);
    const tracing = await startTracing('coppice');
    lifetime.onStop('tracing', () => tracing.stop());

    const resends = new AbortController();
    lifetime.signal.addEventListener('abort', () => resends.abort());
    const host = { home, env, claimed, lifetime, resendDeadline: resends.signal };
    // Postgres takes longest to start, so all other code is loaded while it does.
    const database = await openDatabase(host, () => void preload(home, env).catch(() => undefined));
    const { openEmbeddedParts } = await import('./embedded-parts');
    const { startService } = await import('../start-service');
    const parts = openEmbeddedParts(host, database);
    for (const row of SERVICES) await startService(row, parts, lifetime);
    await keepReserve(home, lifetime);
    if (isMainThread) followUpgrade(home, lifetime);

    recordReady(claimed);
    setTimeout(() => resends.abort(), RESEND_WAIT_MS);
    lifetime.log.info({ home: home.dataDir }, 'Ready');
  });
}

/** Loads what the first turn needs. A failure can be ignored here, since it happens again where the code is used. */
async function preload(home: Home, env: Environment): Promise<void> {
  await Promise.all([import('./embedded-parts'), import('../start-service'), preloadServices()]);
  (await import('@coppice/workspace-host')).probeSandboxAhead(env);
  const { preloadConfiguredModel } = await import('@coppice/models/preload');
  const { loadProfile } = await import('@coppice/profile');
  await preloadConfiguredModel({ profile: await loadProfile(home, DEFAULT_PROFILE), env });
}

/** Only now, when this installation has shown that it can serve the home. */
function followUpgrade(home: Home, lifetime: Lifetime): void {
  try {
    refreshLoginScript(home);
  } catch (err) {
    lifetime.log.warn({ err }, "The script that starts Coppice at login wasn't updated");
  }
}

/** Lets commands find the services. */
export function recordReady(claimed: ClaimedHome): void {
  const services = SERVICE_NAMES.map((name) => ({
    ...claimed.self,
    name,
    ready: true,
    ...(name === 'gateway' && { socket: claimed.socket }),
  }));
  claimed.updateRecord({ phase: 'ready', services });
}
