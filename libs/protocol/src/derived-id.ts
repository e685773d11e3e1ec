import { v5 as nameBasedUuid } from 'uuid';

const NAMESPACE = 'c0991ce0-5e55-4107-9a11-0d5ee6f0e57a';

/** The same UUID for the same names, so that a retry finds what its first try made. */
export function derivedId(...names: string[]): string {
  return nameBasedUuid(new TextEncoder().encode(names.join('\n')), NAMESPACE);
}
