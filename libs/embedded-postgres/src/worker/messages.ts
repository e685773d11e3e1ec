import type { MessagePort } from 'node:worker_threads';

/** `open` comes first. A connection's port carries the bytes of the Postgres protocol, both ways. */
export type Request =
  | { readonly kind: 'open'; readonly dataDir: string }
  | { readonly kind: 'connect'; readonly port: MessagePort }
  | { readonly kind: 'close' };

export type Report =
  | { readonly kind: 'ready' }
  | { readonly kind: 'closed' }
  | { readonly kind: 'fatal'; readonly reason: string };
