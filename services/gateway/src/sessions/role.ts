import { roleName, Roles } from '@coppice/profile';
import { DEFAULT_ROLE, LIMITS, type NewSession, type Session } from '@coppice/protocol';
import type { Call } from '../gateway';
import { checkBytes } from '../validation/invalid';
import { checkName } from '../validation/names';

export async function fillRole(
  { home }: Call,
  wanted: NewSession,
): Promise<Pick<NewSession, 'role' | 'roleInstructions'>> {
  const role = roleName(checkName('The role', wanted.role)) || DEFAULT_ROLE;
  const given = checkInstructions(wanted.roleInstructions);
  return {
    role,
    roleInstructions: given || (await (await Roles.of(home, wanted.profile)).instructionsOf(role)),
  };
}

/** The text that a reload gives a session's role; empty if the role is gone. */
export async function reloadRole({ home }: Call, { profile, role }: Session, given: string): Promise<string> {
  const roles = await Roles.of(home, profile);
  return checkInstructions(given) || (roles.names.includes(role) ? roles.instructionsOf(role) : '');
}

function checkInstructions(text: string): string {
  checkBytes("The role's instructions", text, LIMITS.roleBytes);
  return text.trim();
}
