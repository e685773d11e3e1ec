import { stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { z } from 'zod';
import { readText } from '../files/read-file';
import type { Environment } from '../home';
import { type CodexLogin, readToken } from './token';

const MAX_BYTES = 1024 * 1024;

const authSchema = z.object({ tokens: z.object({ access_token: z.string() }) });

export function codexAuthPath(env: Environment): string {
  return resolve(env['CODEX_HOME'] || join(env['HOME'] || homedir(), '.codex'), 'auth.json');
}

/** It leaves the refresh token alone: that works once, so using it would sign Codex out. */
export async function readAuthFile(path: string): Promise<CodexLogin> {
  const refusal = (fault: string): CoppiceError =>
    new CoppiceError(
      ProblemCode.INVALID_ARGUMENT,
      `${path} ${fault}. Run \`codex login\` and sign in with ChatGPT, or name Codex's auth.json with --from.`,
    );
  const stats = await stat(path).catch(() => undefined);
  if (!stats) throw refusal("isn't there");
  if (!stats.isFile() || stats.size > MAX_BYTES) throw refusal('is no file of under 1 MB');

  const text = await readText(path);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    // The parser's message would quote the file.
    throw refusal("isn't JSON");
  }
  const login = readToken(authSchema.safeParse(json).data?.tokens.access_token ?? '');
  if (!login?.accountId) throw refusal('holds no ChatGPT login');
  return login;
}
