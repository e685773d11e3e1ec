import { tokenRevocations } from '@coppice/bus';
import {
  CoppiceError,
  ProblemCode,
  type RevokeTokenRequest,
  type RevokeTokenResponse,
} from '@coppice/protocol';
import type { Store } from '../store';
import { type TokenRow, toToken } from './rows';

export async function revokeToken(
  { sql, bus }: Store,
  { name }: RevokeTokenRequest,
): Promise<RevokeTokenResponse> {
  const [row] = await sql<(TokenRow & { schedules: string[] })[]>`
    delete from tokens where name = ${name}
    returning *, array(select profile || '/' || name from schedules where token_name = ${name} order by 1) as schedules`;
  if (!row) {
    const message = `There is no token "${name}". \`coppice token list\` shows those there are.`;
    throw new CoppiceError(ProblemCode.NOT_FOUND, message);
  }
  bus.publish(tokenRevocations, { sha256: row.sha256 });
  return { token: toToken(row), stoppedSchedules: row.schedules };
}
