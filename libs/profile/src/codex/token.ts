import { z } from 'zod';

export const CODEX_PROVIDER = 'openai-codex';
export const CODEX_TOKEN_VARIABLE = 'OPENAI_CODEX_OAUTH_TOKEN';

/** A token and an account's id both travel in headers. */
export const TOKEN_PATTERN = /^[\w-]+\.([\w-]+)\.[\w-]*$/;
const ACCOUNT_ID_PATTERN = /^[!-~]{1,200}$/;

const AUTH_CLAIM = 'https://api.openai.com/auth';
const PROFILE_CLAIM = 'https://api.openai.com/profile';

const claimsSchema = z.object({
  exp: z.number().optional(),
  [AUTH_CLAIM]: z.object({
    chatgpt_plan_type: z.string().catch(''),
    chatgpt_account_id: z.string().regex(ACCOUNT_ID_PATTERN).catch(''),
  }),
  [PROFILE_CLAIM]: z.object({ email: z.string() }).catch({ email: '' }),
});

/** A ChatGPT access token, and what it says of itself. What it doesn't say is empty. */
export interface CodexLogin {
  readonly token: string;
  readonly accountId: string;
  readonly email: string;
  readonly plan: string;
  readonly expiresAtMs: number;
}

/** Undefined for what is no such token. The signature is for the service to check. */
export function readToken(token: string): CodexLogin | undefined {
  const [, payload = ''] = TOKEN_PATTERN.exec(token) ?? [];
  try {
    const claims = claimsSchema.parse(JSON.parse(Buffer.from(payload, 'base64url').toString()));
    return {
      token,
      accountId: claims[AUTH_CLAIM].chatgpt_account_id,
      email: claims[PROFILE_CLAIM].email,
      plan: claims[AUTH_CLAIM].chatgpt_plan_type,
      expiresAtMs: (claims.exp ?? Infinity) * 1000,
    };
  } catch {
    return undefined;
  }
}
