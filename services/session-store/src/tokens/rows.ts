import type { Token } from '@coppice/protocol';

export interface TokenRow {
  readonly name: string;
  readonly sha256: string;
  readonly profiles: string[];
  readonly read_only: boolean;
  readonly created_at: Date;
}

export function toToken(row: TokenRow): Token {
  return { name: row.name, profiles: row.profiles, readOnly: row.read_only, createdAt: row.created_at };
}
