import { requireProfile } from '@coppice/profile';
import {
  type Caller,
  checkProfileAccess,
  CoppiceError,
  OWNER_TOKEN_NAME,
  ProblemCode,
  TokenServiceDefinition,
} from '@coppice/protocol';
import type { TsProtoServiceDefinition } from 'nice-grpc';
import type { Call } from '../gateway';

export function isOwner({ tokenName }: Caller): boolean {
  return tokenName === OWNER_TOKEN_NAME;
}

/** A method changes something unless its definition says that it doesn't, so a new one is closed to readers. */
export function authorizeMethod(
  caller: Caller,
  service: TsProtoServiceDefinition,
  { name, options }: TsProtoServiceDefinition['methods'][string],
): void {
  if (service.fullName === TokenServiceDefinition.fullName && !isOwner(caller))
    throw forbidden(
      caller,
      "can't manage tokens. Only the owner's can: it is in the file `token` of the home",
    );
  if (caller.readOnly && options.idempotencyLevel !== 'NO_SIDE_EFFECTS')
    throw forbidden(caller, `is for reading only, so it can't call ${name}`);
}

/** For what concerns the whole installation. */
export function requireAllProfiles(caller: Caller, action: string): void {
  if (caller.profiles.length > 0) throw forbidden(caller, `is limited to profiles, so it can't ${action}`);
}

/** Access comes first, so that a limited token doesn't learn which other profiles there are. */
export async function authorizeProfile({ caller, home }: Call, profile: string): Promise<void> {
  checkProfileAccess(caller, profile);
  await requireProfile(home, profile);
}

function forbidden({ tokenName }: Caller, reason: string): CoppiceError {
  return new CoppiceError(ProblemCode.FORBIDDEN, `The token "${tokenName}" ${reason}.`);
}
