import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '@coppice/client';
import { isRunning, type ProcessIdentity, readLiveRecord } from '@coppice/profile/gateway-record';
import type { Home } from '@coppice/profile/home';
import { readOwnerToken } from '@coppice/profile/secrets';
import { describeError } from '@coppice/protocol';

const SERVER_NAMES = ['postgres', 'nats', 'redis'];

const POLL_MS = 20;
/** Each look asks every service. */
const READY_POLL_MS = 150;
const READY_TIMEOUT_MS = 120_000;
const STATUS_TIMEOUT_MS = 5000;

export async function untilEnded(processes: readonly ProcessIdentity[]): Promise<void> {
  while (processes.some(isRunning)) await sleep(POLL_MS);
}

/** Resolves once every recorded process runs, and every gateway hears from every service that all is well. */
export async function untilReady(home: Home): Promise<void> {
  for (const deadline = Date.now() + READY_TIMEOUT_MS; ; await sleep(READY_POLL_MS)) {
    const trouble = await findTrouble(home).catch(describeError);
    if (!trouble) return;
    if (Date.now() > deadline) throw new Error(`The cluster isn't ready: ${trouble}`);
  }
}

async function findTrouble(home: Home): Promise<string | undefined> {
  const record = readLiveRecord(home);
  if (record?.phase !== 'ready') return `it is ${record?.phase ?? 'not running'}`;
  const down = record.services.find((service) => !service.ready || !isRunning(service));
  if (down) return `${down.name} is down`;

  const expected = record.services.filter(({ name }) => !SERVER_NAMES.includes(name));
  for (const { socket } of record.services.filter((service) => service.socket)) {
    const client = connect({ address: `unix:${socket}`, token: readOwnerToken(home), local: false });
    const { services } = await client.admin
      .getStatus({}, { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) })
      .finally(() => client.close());
    for (const { name, pid } of expected) {
      const answer = services.find((service) => service.name === name && service.pid === pid);
      if (!answer) return `${name} (${pid}) doesn't answer`;
      if (answer.trouble) return `${name} (${pid}): ${answer.trouble}`;
    }
  }
  return undefined;
}
