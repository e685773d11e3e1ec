import type { Environment } from '@coppice/profile';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { proxiedFetch } from '@coppice/runtime/proxied-fetch';
import { parseJson } from '@coppice/thread';
import { z } from 'zod';
import { USER_AGENT } from '../identity';

/** A refresh holds the lock of logins.yml for this long at most, and the lock's waiters wait longer. */
const REQUEST_LIMIT_MS = 30_000;
const LONGEST_REASON = 300;

/** The server that signs users in. Only tests name another origin: no setting may send tokens elsewhere. */
export interface Issuer {
  readonly origin: string;
  /** Its proxy variables apply. */
  readonly env: Environment;
}

export interface IssuerAnswer {
  readonly status: number;
  /** Unset unless it is JSON. */
  readonly body: unknown;
}

const word = z.string().optional().catch(undefined);

/** OAuth's own shape, or that of the providers' APIs. */
const refusalSchema = z
  .object({
    error: z.union([z.string(), z.object({ code: word, message: word })]).optional(),
    error_description: word,
  })
  .catch({});

/** Posts a form or JSON. With no `body`, it is a GET. Throws MODEL_UNAVAILABLE if no whole answer comes. */
export async function askIssuer(
  { origin, env }: Issuer,
  path: string,
  body?: URLSearchParams | Record<string, string>,
  signal?: AbortSignal,
): Promise<IssuerAnswer> {
  const send = proxiedFetch(origin, env);
  const isForm = body instanceof URLSearchParams;
  const type = isForm ? 'application/x-www-form-urlencoded' : 'application/json';
  const timeout = AbortSignal.timeout(REQUEST_LIMIT_MS);
  try {
    const response = await send(`${origin}${path}`, {
      method: body ? 'POST' : 'GET',
      headers: {
        accept: 'application/json',
        'user-agent': USER_AGENT,
        ...(body && { 'content-type': type }),
      },
      body: isForm ? body.toString() : JSON.stringify(body),
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    return { status: response.status, body: parseJson(await response.text()) };
  } catch (error) {
    signal?.throwIfAborted();
    const reason = timeout.aborted
      ? `no answer in ${REQUEST_LIMIT_MS / 1000} seconds`
      : describeError((error as Error).cause ?? error);
    const message = `Can't reach ${new URL(origin).host}: ${reason}.`;
    throw new CoppiceError(ProblemCode.MODEL_UNAVAILABLE, message, { cause: error });
  }
}

export function refusalCode({ body }: IssuerAnswer): string | undefined {
  const { error } = refusalSchema.parse(body);
  return typeof error === 'string' ? error : error?.code;
}

/** It quotes only the fields of an error, since the rest of a body may hold tokens. */
export function describeAnswer(answer: IssuerAnswer): string {
  const { error, error_description: description } = refusalSchema.parse(answer.body);
  const message = description ?? (typeof error === 'string' ? undefined : error?.message);
  const parts = [`HTTP ${answer.status}`, refusalCode(answer), message];
  return parts.filter(Boolean).join(', ').slice(0, LONGEST_REASON);
}
