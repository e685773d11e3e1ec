// The gateway's clients of the hosts, each named as `Session.host` has it.
import { connectHost, type HostClient } from '@coppice/bus';
import { type Host, type HostUse, required } from '@coppice/protocol';
import { checkMayUseServer } from '@coppice/thread';
import type { Call } from '../gateway';

/** How long to wait for a host that is linking again. */
const PATIENCE_MS = 1000;

/** For a runner's question on the caller's behalf. A personal host checks for itself whom it serves. */
export function hostUse({ caller }: Call, host: string): HostUse {
  if (!host) checkMayUseServer(caller);
  return { host, person: caller.person };
}

/** For work on the caller's behalf. */
export function useHost(call: Call, host: string): HostClient {
  const { person } = hostUse(call, host);
  return connectHost(call.bus, { name: host, people: () => [person], patienceMs: PATIENCE_MS });
}

/** For what anyone who reads a session may learn from its host. */
export function askHost({ bus }: Call, host: string): HostClient {
  return connectHost(bus, { name: host, patienceMs: PATIENCE_MS });
}

/** Refuses a host that doesn't serve the caller, even while it is offline. Undefined for the server's own. */
export async function readHost(call: Call, host: string): Promise<Host | undefined> {
  if (!host) return void checkMayUseServer(call.caller);
  return required((await call.store.readHost({ name: host }, call.asCaller)).host, 'the host');
}
