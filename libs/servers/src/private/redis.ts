import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ensureProgram } from '../programs/ensure-program';
import {
  LOOPBACK,
  type Placement,
  type PrivateServer,
  type ServerOptions,
  startPrivateServer,
} from './private-server';
import { type ServerProcess, spawnServer } from './server-process';

/** Starts Redis as BullMQ needs it: it evicts nothing, and keeps its data over a restart. */
export function startRedis(options: ServerOptions): Promise<PrivateServer> {
  async function spawn({ dir, dataDir, port, secret }: Placement): Promise<ServerProcess> {
    const config = join(dir, 'redis.conf');
    const settings = [
      `bind ${LOOPBACK}`,
      `port ${port}`,
      `requirepass ${JSON.stringify(secret)}`,
      'maxmemory-policy noeviction',
      'appendonly yes',
      'save ""',
    ];
    await writeFile(config, `${settings.join('\n')}\n`, { mode: 0o600 });
    await mkdir(dataDir, { recursive: true, mode: 0o700 });
    return spawnServer(
      {
        program: await ensureProgram('redis', options),
        args: [config],
        cwd: dataDir,
        readyLine: /Ready to accept connections/,
        stopSignal: 'SIGTERM',
        orphanSignal: 'KILL',
      },
      options.onOutput,
    );
  }
  const urlOf = ({ port, secret }: Placement): string =>
    `redis://:${encodeURIComponent(secret)}@${LOOPBACK}:${port}`;
  return startPrivateServer({ name: 'redis', urlOf, spawn }, options);
}
