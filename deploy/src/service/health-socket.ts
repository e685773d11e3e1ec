import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Environment } from '@coppice/profile/home';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { readSettings } from '../settings';

const HEALTHY = 'healthy';
const ANSWER_TIMEOUT_MS = 5000;

/** Tells whoever connects "healthy", or what is wrong. It needs no port and no secret, so every service has one. */
export async function serveHealth(path: string, check: () => Promise<void>): Promise<Server> {
  const server = createServer((connection) => {
    connection.on('error', () => connection.destroy());
    check().then(
      () => connection.end(HEALTHY),
      (error: unknown) => connection.end(describeError(error)),
    );
  });
  // A killed process leaves its socket behind.
  rmSync(path, { force: true });
  await once(server.listen(path), 'listening');
  return server;
}

/** Rejects, with the reason, unless the service that runs with these settings is healthy. */
export async function checkService(env: Environment): Promise<void> {
  const { COPPICE_HEALTH_SOCKET: path } = readSettings(['COPPICE_HEALTH_SOCKET'], env);
  if (!path) {
    throw new CoppiceError(
      ProblemCode.BAD_CONFIG,
      '--check needs COPPICE_HEALTH_SOCKET, as it is set for the service.',
    );
  }
  const connection = connect(path).setTimeout(ANSWER_TIMEOUT_MS, () => {
    connection.destroy(new Error(`no answer in ${ANSWER_TIMEOUT_MS / 1000} s`));
  });
  const answer = await text(connection).catch(
    (error: unknown) => `The service doesn't answer at ${path}: ${describeError(error)}`,
  );
  if (answer !== HEALTHY) throw new CoppiceError(ProblemCode.UNAVAILABLE, answer || 'The service hung up.');
  console.log(HEALTHY);
}
