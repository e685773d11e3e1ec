import { AdminServiceDefinition } from '@coppice/protocol';
import { createChannel, createClient, Metadata } from 'nice-grpc';
import type { GatewayEndpoint } from './endpoint';

const STATUS_TIMEOUT_MS = 10_000;

/** Whether a stop would interrupt nothing. A suspended run is stored, and goes on in any process. */
export async function isIdle({ address, token }: GatewayEndpoint): Promise<boolean> {
  const channel = createChannel(address);
  try {
    const status = await createClient(AdminServiceDefinition, channel).getStatus(
      {},
      {
        metadata: Metadata({ authorization: `Bearer ${token}` }),
        signal: AbortSignal.timeout(STATUS_TIMEOUT_MS),
      },
    );
    return status.busyRuns === 0 && status.services.every((service) => service.backgroundJobs === 0);
  } catch {
    // One that can't say may be at work, so it is left alone.
    return false;
  } finally {
    channel.close();
  }
}
