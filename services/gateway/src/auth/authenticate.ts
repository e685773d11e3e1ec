import { type Caller, CoppiceError, ProblemCode } from '@coppice/protocol';
import { bearerToken, sameSecret } from '@coppice/runtime';
import type { Metadata } from 'nice-grpc';

const OWNER: Caller = { tokenName: 'owner', profiles: [], readOnly: false };

export function authenticate(metadata: Metadata, ownerToken: string): Caller {
  const token = bearerToken(metadata);
  if (sameSecret(token, ownerToken)) return OWNER;
  const message = token
    ? "That token isn't one of this gateway's."
    : 'Every call needs the header "authorization: Bearer TOKEN". The token is in the file `token` of the home.';
  throw new CoppiceError(ProblemCode.UNAUTHENTICATED, message);
}
