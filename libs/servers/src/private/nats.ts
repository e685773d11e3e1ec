import { writeFile } from 'node:fs/promises';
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

/** Starts NATS with JetStream. Clients give `secret` as their token. */
export function startNats(options: ServerOptions): Promise<PrivateServer> {
  async function spawn({ dir, dataDir, port, secret }: Placement): Promise<ServerProcess> {
    const config = join(dir, 'nats.conf');
    await writeFile(config, `authorization { token: ${JSON.stringify(secret)} }\n`, { mode: 0o600 });
    return spawnServer(
      {
        program: await ensureProgram('nats', options),
        args: [
          '--config',
          config,
          '--addr',
          LOOPBACK,
          '--port',
          `${port}`,
          '--jetstream',
          '--store_dir',
          dataDir,
        ],
        cwd: dir,
        readyLine: /Server is ready/,
        stopSignal: 'SIGINT',
        orphanSignal: 'KILL',
      },
      options.onOutput,
    );
  }
  return startPrivateServer(
    { name: 'nats', urlOf: ({ port }) => `nats://${LOOPBACK}:${port}`, spawn },
    options,
  );
}
