import { TRACEPARENT_HEADER } from '@coppice/runtime';
import { headers, type MsgHdrs } from 'nats';
import type { Packet } from '../transport';

export function headerOf(name: string, value: string): MsgHdrs {
  const all = headers();
  all.set(name, value);
  return all;
}

export function traceHeaders({ traceparent }: Packet): MsgHdrs | undefined {
  return traceparent ? headerOf(TRACEPARENT_HEADER, traceparent) : undefined;
}

export function packetOf(message: { data: Uint8Array; headers?: MsgHdrs }): Packet {
  return { bytes: message.data, traceparent: message.headers?.get(TRACEPARENT_HEADER) ?? '' };
}
