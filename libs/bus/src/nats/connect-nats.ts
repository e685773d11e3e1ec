import type { Logger } from '@coppice/runtime';
import type { Bus } from '../bus';
import { protobufBus } from '../protobuf-bus';

export interface NatsOptions {
  /** `nats://HOST:PORT` */
  readonly url: string;
  readonly token: string;
  readonly log: Logger;
}

/**
 * Rejects if the address is malformed or the token is refused. A server that isn't up yet is an outage like
 * any other: `check` says so, and the bus keeps trying.
 */
export async function connectNats(options: NatsOptions): Promise<Bus> {
  // Imported here, so that the embedded process never loads the NATS client.
  const { openNatsTransport } = await import('./nats-transport');
  return protobufBus(await openNatsTransport(options), options.log);
}
