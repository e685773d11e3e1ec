import type { ALL_SERVICES } from '@coppice/protocol';
import type { Logger, Service } from '@coppice/runtime';
import type { PartName, Parts } from './parts';

export interface ServiceRow<Need extends PartName = PartName> {
  readonly name: (typeof ALL_SERVICES)[number];
  /** Its settings and secrets follow from these: see `settingsOf`. */
  readonly needs: readonly Need[];
  start(parts: Pick<Parts, Need> & { log: Logger }): Promise<Service>;
}

/** A process loads only the services that it runs. */
const CODE = {
  store: () => import('@coppice/session-store'),
  runner: () => import('@coppice/turn-runner'),
  compactor: () => import('@coppice/compactor'),
  predictor: () => import('@coppice/predictor'),
  gc: () => import('@coppice/gc'),
  gateway: () => import('@coppice/gateway'),
  host: () => import('@coppice/workspace-host'),
};

const row = <Need extends PartName>(service: ServiceRow<Need>): ServiceRow => service;

/**
 * Every way to run Coppice reads this table. Services start from the top and stop from the bottom: first the
 * host's last results reach their runners through the gateway, then no more input comes in, then the workers hand
 * their work over, and the store is there to take it.
 */
export const SERVICES: readonly ServiceRow[] = [
  row({
    name: 'session-store',
    needs: ['bus', 'home', 'database', 'offerStore', 'jobs'],
    async start({ database, offerStore, home, bus, jobs, log }) {
      const { startSessionStore } = await CODE.store();
      return offerStore(await startSessionStore({ ...database, home, bus, jobs, log }));
    },
  }),
  row({
    name: 'turn-runner',
    needs: ['bus', 'home', 'store', 'environments', 'leaseTtlMs', 'isHostInProcess'],
    start: async (parts) => (await CODE.runner()).startTurnRunner(parts),
  }),
  row({
    name: 'compactor',
    needs: ['bus', 'home', 'store', 'jobs', 'environments', 'leaseTtlMs'],
    start: async (parts) => (await CODE.compactor()).startCompactor(parts),
  }),
  row({
    name: 'predictor',
    needs: ['bus', 'home', 'store', 'jobs', 'environments'],
    start: async (parts) => (await CODE.predictor()).startPredictor(parts),
  }),
  row({
    name: 'gc',
    needs: ['bus', 'home', 'store', 'jobs'],
    start: async (parts) => (await CODE.gc()).startGc(parts),
  }),
  row({
    name: 'gateway',
    needs: [
      'bus',
      'home',
      'ownerToken',
      'hostToken',
      'openGateway',
      'store',
      'jobs',
      'environments',
      'isHostInProcess',
    ],
    async start({ openGateway, isHostInProcess: isOnlyGateway, ...parts }) {
      const { startGateway } = await CODE.gateway();
      return openGateway((listeners, web) => startGateway({ ...parts, isOnlyGateway, listeners, web }));
    },
  }),
  row({
    name: 'workspace-host',
    needs: ['hostLink', 'hostEnv'],
    start: async (parts) => (await CODE.host()).startWorkspaceHost(parts),
  }),
];

export const SERVICE_NAMES: readonly string[] = SERVICES.map(({ name }) => name);

/** For a process that will run them all. */
export function preloadServices(): Promise<unknown> {
  return Promise.all(Object.values(CODE).map((load) => load()));
}

/** The arguments of `coppice` that run one service as a process. */
export function commandOf({ name }: ServiceRow): string[] {
  return ['serve', name];
}
