import { isMainThread } from 'node:worker_threads';
import { gatewayLogPath, openGatewayLog, resetStopNote } from '@coppice/profile/gateway-record';
import { type Environment, findHome } from '@coppice/profile/home';
import { createLogger, sendLogsTo, startTracing } from '@coppice/runtime';
import { keepHeapSmall } from '../heap';
import { claimHome } from '../home/claim-home';
import { Lifetime } from '../lifetime';
import { SERVICE_NAMES, SERVICES } from '../services';
import { keepLogBounded } from './bounded-log';

export async function serveEmbedded(env: Environment): Promise<void> {
  const home = findHome(env);
  if (!isMainThread) sendLogsTo(openGatewayLog(home));
  const lifetime = new Lifetime(createLogger('embedded'));
  await lifetime.run(async () => {
    const claimed = await claimHome(home, 'embedded', lifetime);
    claimed.announce('Starting Coppice in the background.');
    keepLogBounded(gatewayLogPath(home), lifetime);
    resetStopNote(home);
    const tracing = await startTracing('coppice');
    lifetime.onStop('tracing', () => tracing.stop());

    // Loaded only now, so that the losers of a race for the home end quickly.
    const { openEmbeddedParts } = await import('./embedded-parts');
    const { startService } = await import('../start-service');
    const parts = await openEmbeddedParts({ home, env, claimed, lifetime });
    for (const row of SERVICES) await startService(row, parts, lifetime);

    const services = SERVICE_NAMES.map((name) => ({
      ...claimed.self,
      name,
      ready: true,
      ...(name === 'gateway' && { socket: claimed.socket }),
    }));
    claimed.updateRecord({ phase: 'ready', services });
    lifetime.log.info({ home: home.dataDir }, 'Ready');
    keepHeapSmall();
  });
}
