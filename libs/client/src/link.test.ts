import { join } from 'node:path';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { makeTempDir } from '@coppice/testing/servers';
import { expect, test } from 'vitest';
import { GatewayLink } from './connect';

test('a call that failed on a connection since replaced leaves the new one alone', async () => {
  const link = new GatewayLink({ address: `unix:${join(makeTempDir(), 'unused')}`, token: '', local: false });
  const first = link.client;
  const failOnFirst = (moment) =>
    link.call(async (client) => {
      if (client !== first) return client;
      await moment;
      throw new CoppiceError(ProblemCode.UNAVAILABLE, 'The gateway is away.');
    });

  const early = failOnFirst(undefined);
  const late = failOnFirst(early);
  const connections = new Set([first, await early, await late, link.client]);
  link.close();

  expect(connections.size).toBe(2);
});
