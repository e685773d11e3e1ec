import { createPublicKey, type JsonWebKey, verify } from 'node:crypto';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { parseJson } from '@coppice/thread';
import { z } from 'zod';
import { askIssuer, describeAnswer, type Issuer } from './issuer-request';

const KEYS_PATH = '/.well-known/jwks.json';
const CLOCK_TOLERANCE_MS = 60_000;

const headerSchema = z.object({ alg: z.literal('RS256'), kid: z.string().optional() });
const keysSchema = z.object({
  keys: z.array(z.looseObject({ kty: z.string(), kid: z.string().optional() })),
});
const claimsSchema = z.object({
  iss: z.string(),
  aud: z.union([z.string(), z.array(z.string())]),
  exp: z.number(),
  sub: z.string().regex(/\S/),
  nonce: z.string().optional(),
  email: z.string().regex(/\S/).optional().catch(undefined),
});

export interface Account {
  readonly subject: string;
  readonly email: string | undefined;
}

/** Whose sign-in it is, once the ID token proves that the issuer made it for this client and this attempt. */
export async function verifyIdToken(
  token: string,
  expected: { readonly clientId: string; readonly nonce: string },
  issuer: Issuer,
  signal: AbortSignal,
): Promise<Account> {
  const [header = '', payload = '', signature = ''] = token.split('.');
  const signing = headerSchema.safeParse(decode(header)).data;
  const claims = claimsSchema.safeParse(decode(payload)).data;
  if (!signing || !claims) throw invalid("can't be read");

  const answer = await askIssuer(issuer, KEYS_PATH, undefined, signal);
  const keys = keysSchema.safeParse(answer.body).data?.keys;
  if (!keys) {
    const message = `OpenAI's signing keys can't be fetched (${describeAnswer(answer)}). Try again later.`;
    throw new CoppiceError(ProblemCode.MODEL_UNAVAILABLE, message);
  }
  const candidates = keys.filter(({ kty, kid }) => kty === 'RSA' && (signing.kid ?? kid) === kid);
  if (!candidates.some((key) => isSignedBy(key, `${header}.${payload}`, signature)))
    throw invalid("doesn't have OpenAI's signature");
  if (claims.iss !== issuer.origin) throw invalid('is from another issuer');
  if (![claims.aud].flat().includes(expected.clientId)) throw invalid('is for another app');
  if (claims.nonce !== expected.nonce) throw invalid('is for another sign-in');
  if (claims.exp * 1000 + CLOCK_TOLERANCE_MS < Date.now())
    throw invalid("has expired by this machine's clock");
  return { subject: claims.sub, email: claims.email };
}

function isSignedBy(key: JsonWebKey, signed: string, signature: string): boolean {
  const publicKey = createPublicKey({ key, format: 'jwk' });
  return verify('sha256', Buffer.from(signed), publicKey, Buffer.from(signature, 'base64url'));
}

function decode(part: string): unknown {
  return parseJson(Buffer.from(part, 'base64url').toString());
}

function invalid(fault: string): CoppiceError {
  return new CoppiceError(ProblemCode.MODEL_AUTH, `The sign-in's ID token ${fault}, so it wasn't saved.`);
}
