import { mkdtempSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { GatewayLink } from '@coppice/client';
import { DEFAULT_PROFILE, type NewSession } from '@coppice/protocol';
import {
  type Cluster,
  type ClusterOptions,
  type FakeModel,
  startCluster,
  startFakeModel,
  withStackDatabase,
} from '@coppice/testing';
import type { Sql } from 'postgres';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { Conversation } from './conversation';
import { runCliInProcess } from './in-process-cli';
import { InProcessCluster } from './in-process-cluster';
import type { Mode } from './mode';

export { ANY_MODE, EITHER_MODE, type Mode, MODES } from './mode';

/** Its `cli` runs commands in this process. */
export async function startClusterIn(mode: Mode, wanted: ClusterOptions): Promise<Cluster> {
  const options = { runCli: runCliInProcess, ...wanted };
  if (mode !== 'in-process') return startCluster(mode, options);
  const cluster = new InProcessCluster(options);
  await cluster.start();
  return cluster;
}

/** The product, a fake model and a client. */
export class World {
  cluster!: Cluster;
  model!: FakeModel;
  link!: GatewayLink;
  profile: string = DEFAULT_PROFILE;
  #conversations: Conversation[] = [];

  /** Rewrites config.yml: the fake model, no approvals and short waits, unless `changes` says otherwise. */
  configure(changes: object = {}): void {
    this.cluster.writeConfig(this.config(changes), this.profile);
  }

  config(changes: object = {}): object {
    return { ...this.model.config, approval: 'auto', retry: { baseDelayMs: 10 }, ...changes };
  }

  newDirectory(): string {
    return realpathSync(mkdtempSync(join(this.cluster.workDir, 'project-')));
  }

  /** A new session in an empty directory, watched from its start. */
  async converse(wanted: Partial<NewSession> = {}): Promise<Conversation> {
    const conversation = await Conversation.begin(this.link, {
      cwd: this.newDirectory(),
      profile: this.profile,
      ...wanted,
    });
    this.#conversations.push(conversation);
    return conversation;
  }

  /** kill -9 of one service, and waits until the product is whole again. */
  async crashAndRecover(service: string, index = 0): Promise<void> {
    await this.cluster.crash(service, index);
    await this.cluster.start();
  }

  /** Goes behind the store. An embedded process lets nobody else into its database. */
  withDatabase<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const sql = this.cluster instanceof InProcessCluster && this.cluster.services?.sql;
    return sql ? work(sql) : withStackDatabase(this.cluster, work);
  }

  async endConversations(): Promise<void> {
    await Promise.all(this.#conversations.splice(0).map((conversation) => conversation.end()));
  }
}

/** One world for the tests of a `describe`. Each test ends with the check that the model refused no request. */
export function useWorld(mode: Mode, options: () => ClusterOptions = () => ({})): World {
  const world = new World();
  beforeAll(async () => {
    world.model = await startFakeModel();
    world.cluster = await startClusterIn(mode, { config: world.config(), ...options() });
    world.link = new GatewayLink(world.cluster.endpoint);
  }, 180_000);

  afterEach(async () => {
    await world.endConversations();
    const refusals = [...world.model.refusals];
    world.model.reset();
    world.configure();
    expect(refusals).toEqual([]);
  });

  afterAll(async () => {
    world.link.close();
    await world.cluster.stop();
    await world.model.stop();
  });
  return world;
}
