import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';

export async function isPortFree(host: string, port: number): Promise<boolean> {
  const server = createServer();
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return false;
    throw new CoppiceError(
      ProblemCode.BAD_CONFIG,
      `Coppice can't listen on port ${port} of ${host}: ${describeError(error)}. See gateway.host and gateway.port in config.yml.`,
      { cause: error },
    );
  }
  await once(server.close(), 'close');
  return true;
}

/**
 * The first of the wanted ports that is free, or else any. That one is below the range that systems give to
 * outgoing connections, which could otherwise take it while its service is being restarted.
 */
export async function choosePort(
  host: string,
  wanted: readonly number[],
  taken: readonly number[],
): Promise<number> {
  for (let tries = 0; ; tries++) {
    const port = wanted[tries] ?? randomInt(20_000, 32_768);
    if (port !== 0 && !taken.includes(port) && (await isPortFree(host, port))) return port;
  }
}
