import { type Bus, joinHost } from '@coppice/bus';
import { DEFAULT_HOST } from '@coppice/protocol';
import type { Connection, Environment, Logger, Service } from '@coppice/runtime';
import { Sandbox, WorkspaceHost } from '@coppice/workspace';
import { GatewayLink } from './gateway-link';

export { PersonalHost, type PersonalHostOptions } from './personal-host';

/** How a host gets its calls: from the bus of the process that it shares, or from one of these gateways. */
export type HostLink = { readonly bus: Bus } | { readonly gateways: readonly Connection[] };

export interface WorkspaceHostOptions {
  readonly hostLink: HostLink;
  /** For the sessions that have no environment of their own. */
  readonly hostEnv: Environment;
  readonly log: Logger;
}

/** Resolves once the host can be called. It waits for a gateway that is down, and rejects if one refuses it for good. */
export async function startWorkspaceHost({
  hostLink,
  hostEnv: env,
  log,
}: WorkspaceHostOptions): Promise<Service> {
  if ('gateways' in hostLink) {
    const link = new GatewayLink(
      hostLink.gateways,
      () => new WorkspaceHost({ env, isOnlyInstance: false, log }),
      log,
    );
    await link.linked.catch(async (error: unknown) => {
      await link.stop();
      throw error;
    });
    return link;
  }

  // The home's lock shows that no other embedded process lives.
  const host = new WorkspaceHost({ env, isOnlyInstance: true, log });
  const joined = await joinHost(hostLink.bus, DEFAULT_HOST, host.answer);
  return {
    check: () => hostLink.bus.check(),
    async stop() {
      await host.stop();
      await joined.close();
    },
  };
}

/** Finds out whether the sandbox works, so that the host's first session needn't wait for that. */
export function probeSandboxAhead(hostEnv: Environment): void {
  void new Sandbox(hostEnv).problem();
}
