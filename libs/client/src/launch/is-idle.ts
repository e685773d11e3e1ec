import { connect } from '../connect';
import type { GatewayEndpoint } from './endpoint';

const STATUS_TIMEOUT_MS = 10_000;

/** Whether a stop would interrupt nothing. A suspended run is stored, and goes on in any process. */
export async function isIdle(endpoint: GatewayEndpoint): Promise<boolean> {
  const client = connect(endpoint);
  try {
    const status = await client.admin.getStatus({}, { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) });
    return status.busyRuns === 0 && status.services.every((service) => service.backgroundJobs === 0);
  } catch {
    // One that can't say may be at work, so it is left alone.
    return false;
  } finally {
    client.close();
  }
}
