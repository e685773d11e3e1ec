import type { Bus } from '@coppice/bus';
import type { Listener, WebListener } from '@coppice/gateway';
import type { Jobs } from '@coppice/jobs';
import type { Home } from '@coppice/profile/home';
import type { Binding, Connection, Environment, Service, SessionEnvironments } from '@coppice/runtime';
import type { HostLink } from '@coppice/workspace-host';
import type { Sql } from 'postgres';

export type StartedGateway = Service & { addresses: string[] };
export type GatewayStarter = (listeners: Listener[], web: WebListener | undefined) => Promise<StartedGateway>;

/** What a service can be given. These alone differ between the embedded process and a stack. */
export interface Parts {
  readonly home: Home;
  readonly bus: Bus;
  readonly jobs: Jobs;
  readonly database: { readonly sql: Sql; readonly soleOwner: boolean };
  readonly store: Connection;
  /** Lets the other services reach the store. */
  readonly offerStore: (store: Service & { bindings: Binding[] }) => Promise<Service>;
  readonly ownerToken: string;
  /** What a host in another process has to show the gateway. */
  readonly hostToken: string | undefined;
  readonly hostLink: HostLink;
  readonly hostEnv: Environment;
  readonly isHostInProcess: boolean;
  /** Chooses where the gateway listens, and has it started there. */
  readonly openGateway: (start: GatewayStarter) => Promise<Service>;
  readonly environments: SessionEnvironments;
  readonly leaseTtlMs: number | undefined;
}

export type PartName = keyof Parts;

/** Makes a part when a service asks for it, so that a process loads and connects only what it needs. */
export type PartSources = { readonly [Name in PartName]: () => Promise<Parts[Name]> | Parts[Name] };
