import { Caller, CALLER_HEADER, required } from '@coppice/protocol';
import { type CallContext, Metadata } from 'nice-grpc';
import type { OpenCall } from '../api/bind-public';
import type { Gateway } from '../gateway';
import type { Identity } from './authenticate';
import type { Revocations } from './revocations';

/** Who makes each of one listener's calls. */
export interface Callers {
  readonly admit: (context: CallContext, identity: Identity) => void;
  readonly openCall: (context: CallContext) => OpenCall;
}

export function trackCallers(gateway: Gateway, revocations: Revocations, isLocal: boolean): Callers {
  const identities = new WeakMap<CallContext, Identity>();
  return {
    admit: (context, identity) => void identities.set(context, identity),
    openCall(context) {
      const { caller, sha256: tokenSha256 } = required(identities.get(context), 'the caller');
      const tracked = tokenSha256 ? revocations.track(tokenSha256, context.signal) : undefined;
      const { signal } = tracked ?? context;
      const metadata = Metadata({ [CALLER_HEADER]: Caller.encode(caller).finish() });
      const call = { ...gateway, caller, tokenSha256, isLocal, signal, asCaller: { metadata, signal } };
      return { call, end: () => tracked?.end() };
    },
  };
}
