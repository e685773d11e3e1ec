import { createHash, timingSafeEqual } from 'node:crypto';
import type { Metadata } from 'nice-grpc';

export function bearerToken(metadata: Metadata): string | undefined {
  return /^bearer +(\S+) *$/i.exec(metadata.get('authorization') ?? '')?.[1];
}

/** Takes the same time wherever the two differ. A missing or empty secret matches nothing. */
export function sameSecret(first: string | undefined, second: string | undefined): boolean {
  if (!first || !second) return false;
  return timingSafeEqual(digest(first), digest(second));
}

/** What is stored of a generated secret. It is random and long, so it needs no salt and no slow hash. */
export function hashSecret(secret: string): string {
  return digest(secret).toString('hex');
}

const digest = (secret: string): Buffer => createHash('sha256').update(secret).digest();
