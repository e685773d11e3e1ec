import { once } from 'node:events';
import { lstat, rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { logVerbosity, setLogVerbosity } from '@grpc/grpc-js';
import { type Server, ServerCredentials } from 'nice-grpc';

/** The kernel's limit. Node would cut a longer path short, and put the socket somewhere else. */
const MAX_SOCKET_PATH_BYTES = process.platform === 'linux' ? 107 : 103;

export interface TlsIdentity {
  readonly cert: Buffer;
  readonly key: Buffer;
}

export class AddressInUseError extends CoppiceError {
  constructor(address: string, options?: ErrorOptions) {
    super(
      ProblemCode.CONFLICT,
      `${address} is in use. Stop what listens there, or choose another address.`,
      options,
    );
  }
}

/** Returns the address as bound, with the chosen port in place of 0. */
export async function listen(server: Server, address: string, tls: TlsIdentity | undefined): Promise<string> {
  // grpc-js would print a failure to bind as well as throw it, in the midst of our JSON lines.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  const socketPath = /^unix:(?:\/\/)?(.+)$/s.exec(address)?.[1];
  try {
    if (socketPath) await prepareSocketPath(socketPath);
    const credentials =
      tls && ServerCredentials.createSsl(null, [{ cert_chain: tls.cert, private_key: tls.key }]);
    const port = await server.listen(address, credentials);
    return socketPath ? address : `${address.replace(/:\d+$/, '')}:${port}`;
  } catch (cause) {
    throw listenFailure(address, cause);
  }
}

export function listenFailure(address: string, cause: unknown): CoppiceError {
  const reason = describeError(cause);
  if (reason.includes('EADDRINUSE')) return new AddressInUseError(address, { cause });
  return new CoppiceError(ProblemCode.BAD_CONFIG, `Can't listen on ${address}: ${reason}`, { cause });
}

/** A killed process leaves its socket behind. One that still answers stays, and so does any other file. */
async function prepareSocketPath(path: string): Promise<void> {
  if (Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES) {
    throw new Error(`a socket's path can have at most ${MAX_SOCKET_PATH_BYTES} bytes. Choose a shorter one.`);
  }
  const probe = connect(path);
  try {
    await once(probe, 'connect');
  } catch (error) {
    const refused = (error as NodeJS.ErrnoException).code === 'ECONNREFUSED';
    if (refused && (await lstat(path)).isSocket()) await rm(path, { force: true });
  } finally {
    probe.destroy();
  }
}
