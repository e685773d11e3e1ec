import { randomBytes } from 'node:crypto';
import {
  CoppiceError,
  type CreateTokenRequest,
  type CreateTokenResponse,
  NAMED_TOKEN_PREFIX,
  ProblemCode,
} from '@coppice/protocol';
import { hashSecret } from '@coppice/runtime';
import type { Store } from '../store';
import { type TokenRow, toToken } from './rows';

export async function createToken(
  { sql }: Store,
  { name, profiles, readOnly }: CreateTokenRequest,
): Promise<CreateTokenResponse> {
  const secret = NAMED_TOKEN_PREFIX + randomBytes(32).toString('hex');
  const [row] = await sql<TokenRow[]>`
    insert into tokens (name, sha256, profiles, read_only)
    values (${name}, ${hashSecret(secret)}, ${profiles}::text[], ${readOnly})
    on conflict (name) do nothing returning *`;
  if (row) return { token: toToken(row), secret };
  throw new CoppiceError(
    ProblemCode.CONFLICT,
    `There is a token "${name}" already. Choose another name, or first run \`coppice token revoke ${name}\`.`,
  );
}
