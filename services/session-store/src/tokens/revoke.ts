import { tokenRevocations } from '@coppice/bus';
import { CoppiceError, ProblemCode, type RevokeTokenRequest, type Token } from '@coppice/protocol';
import type { Store } from '../store';
import { type TokenRow, toToken } from './rows';

export async function revokeToken({ sql, bus }: Store, { name }: RevokeTokenRequest): Promise<Token> {
  const [row] = await sql<TokenRow[]>`delete from tokens where name = ${name} returning *`;
  if (!row) {
    const message = `There is no token "${name}". \`coppice token list\` shows those there are.`;
    throw new CoppiceError(ProblemCode.NOT_FOUND, message);
  }
  bus.publish(tokenRevocations, { sha256: row.sha256 });
  return toToken(row);
}
