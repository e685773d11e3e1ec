import type { Bus } from '@coppice/bus';
import type { Jobs } from '@coppice/jobs';
import type { Home } from '@coppice/profile';
import { Caller, CALLER_HEADER } from '@coppice/protocol';
import type { Logger, SessionEnvironments, TlsIdentity } from '@coppice/runtime';
import { Metadata } from 'nice-grpc';
import type { SignIns } from './auth/sign-ins';
import type { StoreClients } from './store-clients';
import type { Positions } from './watch/positions';

export interface TcpListener {
  /** host:port */
  readonly address: string;
  readonly tls?: TlsIdentity | undefined;
}

/** What all calls share. None of it is state: that is the store's, so any gateway can take any call. */
export interface Gateway extends StoreClients {
  readonly signIns: SignIns;
  readonly positions: Positions;
  /** Empty if it serves none. */
  readonly dashboardUrl: string;
  readonly bus: Bus;
  /** The listener that other machines reach, once it is bound. */
  readonly tcpListener: () => TcpListener | undefined;
  readonly jobs: Jobs;
  readonly home: Home;
  readonly environments: SessionEnvironments;
  readonly log: Logger;
}

/** One authenticated call. */
export interface Call extends Gateway {
  readonly caller: Caller;
  /** Unset for the owner's token. */
  readonly tokenSha256: string | undefined;
  /** It came over the Unix socket in the home. */
  readonly isLocal: boolean;
  /** Aborts when the caller leaves, or its token is revoked. */
  readonly signal: AbortSignal;
  /** The options for calling the store on the caller's behalf. */
  readonly asCaller: { readonly metadata: Metadata; readonly signal: AbortSignal };
}

export function callOf(
  gateway: Gateway,
  caller: Caller,
  circumstances: Pick<Call, 'tokenSha256' | 'isLocal' | 'signal'>,
): Call {
  const metadata = Metadata({ [CALLER_HEADER]: Caller.encode(caller).finish() });
  return { ...gateway, ...circumstances, caller, asCaller: { metadata, signal: circumstances.signal } };
}
