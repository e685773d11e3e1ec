import { randomUUID } from 'node:crypto';
import { connect, type GatewayClient } from '@coppice/client';
import { Outcome, required } from '@coppice/protocol';
import { type Cluster, type FakeModel, startCluster, startFakeModel } from '@coppice/testing';
import { createTextSource } from './varied-text';

export const MODES = ['embedded', 'stack'] as const;
export type Mode = (typeof MODES)[number];

/** The built product, with a model that answers at once with 1 KB of text. */
export interface Product {
  readonly cluster: Cluster;
  readonly model: FakeModel;
  readonly client: GatewayClient;
}

export async function withProduct<Result>(
  mode: Mode,
  work: (product: Product) => Promise<Result>,
): Promise<Result> {
  const model = await startFakeModel({ record: false });
  const nextText = createTextSource(2);
  model.respondBy(() => nextText());
  const cluster = await startCluster(mode, { config: { ...model.config, approval: 'auto' } });
  const client = connect(cluster.endpoint);
  try {
    return await work({ cluster, model, client });
  } finally {
    client.close();
    await cluster.stop();
    await model.stop();
  }
}

export async function createSession({ client, cluster }: Product): Promise<string> {
  const { session } = await client.sessions.createSession({ session: { cwd: cluster.workDir } });
  return required(session, 'the session').id;
}

export async function takeTurn({ client }: Product, sessionId: string, text: string): Promise<void> {
  const request = { sessionId, submissionId: randomUUID(), message: { text } };
  await client.inputs.submitInput(request);
  const { status } = await client.watch.waitForInput(request);
  if (status?.outcome !== Outcome.COMPLETED)
    throw new Error(`A turn failed: ${status?.run?.problem?.message}`);
}
