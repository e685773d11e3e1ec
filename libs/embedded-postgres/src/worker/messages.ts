import type { MessagePort } from 'node:worker_threads';

export interface WorkerData {
  readonly dataDir: string;
}

/** A connection's port carries the bytes of the Postgres protocol, both ways. */
export type Request = { readonly kind: 'connect'; readonly port: MessagePort } | { readonly kind: 'close' };

export type Report =
  | { readonly kind: 'ready' }
  | { readonly kind: 'closed' }
  | { readonly kind: 'fatal'; readonly reason: string };
