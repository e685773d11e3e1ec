import type { Environment } from '@coppice/profile/home';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { createLogger, type Service, startTracing } from '@coppice/runtime';
import { Lifetime } from '../lifetime';
import type { ServiceRow } from '../services';
import { readSettings, settingsOf } from '../settings';
import { startService } from '../start-service';
import { DependencyWait } from './dependency-wait';
import { serveHealth } from './health-socket';
import { remoteParts } from './remote-parts';

/** Runs one service as a process of a stack. */
export async function serveService(row: ServiceRow, env: Environment): Promise<void> {
  const settings = readSettings(settingsOf(row), env);
  const lifetime = new Lifetime(createLogger(row.name));
  const wait = new DependencyWait(lifetime);
  let service: Service | undefined;
  const check = async (): Promise<void> => {
    if (service) return service.check();
    throw new CoppiceError(ProblemCode.UNAVAILABLE, wait.reason ?? `${row.name} is starting.`);
  };

  await lifetime.run(async () => {
    stopWithSupervisor(lifetime);
    if (settings.COPPICE_HEALTH_SOCKET) {
      const health = await serveHealth(settings.COPPICE_HEALTH_SOCKET, check);
      lifetime.onStop('the health socket', () => void health.close());
    }
    const tracing = await startTracing(row.name);
    lifetime.onStop('tracing', () => tracing.stop());
    service = await startService(row, remoteParts(settings, wait, lifetime), lifetime);
    lifetime.log.info('Ready');
  });
}

/** The channel to a supervisor closes however that dies, so no service is left as an orphan. */
function stopWithSupervisor(lifetime: Lifetime): void {
  const stop = (): void => lifetime.requestStop('the supervisor has gone');
  if (process.send && !process.connected) stop();
  process.once('disconnect', stop);
}
