import type { Endpoint } from '../endpoint';

const MAX_DETAIL_LENGTH = 600;

/** What went wrong, in one shape. Provider packages throw errors, and stream plain objects and strings. */
export interface ProviderFailure {
  /** Unset unless the provider answered with an error status. */
  readonly status: number | undefined;
  /** In the provider's or the network's words, without any secret. */
  readonly detail: string;
  /** All that was said, codes included, for telling one failure from another. Never shown. */
  readonly evidence: string;
  /** No response came at all. */
  readonly isUnreachable: boolean;
  readonly retryAfterMs: number | undefined;
}

interface Thrown {
  name?: string;
  message?: string;
  code?: string | number | null;
  type?: unknown;
  statusCode?: number;
  responseBody?: string;
  responseHeaders?: Record<string, string>;
  data?: unknown;
  cause?: Thrown;
  error?: Thrown;
}

export function readFailure(thrown: unknown, endpoint: Endpoint, hasResponded: boolean): ProviderFailure {
  const outer: Thrown = typeof thrown === 'object' && thrown !== null ? thrown : { message: String(thrown) };
  const { statusCode, responseBody = '', responseHeaders = {} } = outer;
  const root = rootCause(outer);
  const status = statusCode ?? (typeof root.code === 'number' ? root.code : 0);
  // A package that can't read an error's body reports only the status line.
  const isBodyUnread =
    outer.data === undefined && responseBody.trim() !== '' && !responseBody.trim().startsWith('<');
  const said = isBodyUnread ? responseBody : root.message || String(root.code ?? 'no reason was given');
  return {
    status: status >= 300 && status < 600 ? status : undefined,
    detail: withoutSecrets(said, endpoint)
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim()
      .slice(0, MAX_DETAIL_LENGTH)
      .toWellFormed(),
    evidence: [root.message, root.code, root.type, responseBody].join(' ').slice(0, 10_000),
    isUnreachable:
      !hasResponded && statusCode === undefined && (root !== outer || outer.name === 'AI_APICallError'),
    retryAfterMs: readRetryAfterMs(responseHeaders, responseBody),
  };
}

function rootCause(error: Thrown): Thrown {
  const inner = error.cause ?? error.error;
  return typeof inner === 'object' && inner !== null ? rootCause(inner) : error;
}

function withoutSecrets(text: string, { key, headers }: Endpoint): string {
  const words = Object.values(headers).flatMap((value) => value.split(' '));
  // Shorter values are no secrets, and hiding them would garble the message.
  const secrets = [key, ...words.filter((word) => word.length >= 8)].filter((secret) => secret.length >= 4);
  return secrets.reduce((hidden, secret) => hidden.replaceAll(secret, '(hidden)'), text);
}

/** OpenAI gives milliseconds, the standard header seconds or a date, and Google a field in the body. */
function readRetryAfterMs(headers: Record<string, string>, body: string): number | undefined {
  const after = headers['retry-after'] || /"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1];
  const waitMs = [
    Number(headers['retry-after-ms']),
    Number(after) * 1000,
    Date.parse(after ?? '') - Date.now(),
  ].find(Number.isFinite);
  return waitMs === undefined ? undefined : Math.max(0, Math.ceil(waitMs));
}
