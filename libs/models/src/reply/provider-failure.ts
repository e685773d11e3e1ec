import { parseJson } from '@coppice/thread';
import type { AssistantMessage } from '@earendil-works/pi-ai';
import type { WatchedConnection } from './watched-connection';

const MAX_DETAIL_LENGTH = 600;
/** AWS's SDK doesn't use our fetch, so only its message shows that nothing answered. */
const NO_CONNECTION = /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH)\b|certificate/;
/** Google's, ChatGPT's and Anthropic's. */
const WAITS_IN_BODY = [
  /"retryDelay":\s*"([\d.]+)s"/,
  /"resets_in_seconds":\s*(\d+)/,
  /regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d UTC)/,
];

/** What went wrong, in one shape. */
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

export function readFailure(
  { errorMessage = '', rawStopReason = '', diagnostics = [] }: Partial<AssistantMessage>,
  { errorResponse, networkError, headers }: Partial<WatchedConnection>,
  secrets: readonly string[],
): ProviderFailure {
  const cause = networkError === undefined ? undefined : rootCause(networkError);
  const reported = diagnostics
    .map(({ details }) => details?.['status'])
    .find((value) => typeof value === 'number');
  const status = errorResponse?.status ?? (reported !== undefined && reported >= 300 ? reported : undefined);
  const body = errorResponse?.body.trim().startsWith('<') ? '' : errorResponse?.body;
  const said = body ?? (cause ? cause.message || String(cause.code) : errorMessage);
  return {
    status,
    detail: plainDetail(reasonIn(said) || 'no reason was given', secrets),
    evidence: [said, cause?.code, rawStopReason].join(' ').slice(0, 10_000),
    isUnreachable: cause !== undefined || (status === undefined && NO_CONNECTION.test(errorMessage)),
    retryAfterMs:
      status === undefined
        ? undefined
        : readRetryAfterMs(errorResponse?.headers ?? headers, errorResponse?.body),
  };
}

/** One short line, with no secret in it. */
export function plainDetail(text: string, secrets: readonly string[]): string {
  return secrets
    .reduce((hidden, secret) => hidden.replaceAll(secret, '(hidden)'), text)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .slice(0, MAX_DETAIL_LENGTH)
    .toWellFormed();
}

/** Shorter values are no secrets, and hiding them would garble the message. */
export function secretsIn(key: string, headers: Readonly<Record<string, string>>): string[] {
  const words = Object.values(headers).flatMap((value) => value.split(' '));
  return [key, ...words.filter((word) => word.length >= 8)].filter((secret) => secret.length >= 4);
}

/** Providers nest the sentence in several ways. OpenRouter passes that of the model's host on in `metadata.raw`. */
function reasonIn(text: string): string {
  type Said = { error?: Said | string; message?: unknown; detail?: unknown; metadata?: { raw?: unknown } };
  const [body] = [parseJson(text)].flat() as (Said | null | undefined)[];
  const error = body?.error ?? body;
  if (typeof error === 'string') return error;
  const message = error?.message ?? error?.detail;
  if (typeof message !== 'string') return text;
  const raw = error?.metadata?.raw;
  if (raw === undefined || raw === null) return message;
  return `${message}: ${reasonIn(typeof raw === 'string' ? raw : JSON.stringify(raw))}`;
}

function rootCause(error: unknown): { message?: string; code?: unknown } {
  if (typeof error !== 'object' || error === null) return { message: String(error) };
  return 'cause' in error && typeof error.cause === 'object' && error.cause !== null
    ? rootCause(error.cause)
    : error;
}

/** OpenAI and AWS give milliseconds, the standard header seconds or a date, and others say it in the body. */
function readRetryAfterMs(headers = new Headers(), body = ''): number | undefined {
  const inBody = WAITS_IN_BODY.map((wait) => wait.exec(body)?.[1]).find(Boolean);
  const after = headers.get('retry-after') || inBody?.replace(' at ', ' ');
  const waitMs = [
    Number(headers.get('retry-after-ms') ?? headers.get('x-amz-retry-after') ?? undefined),
    Number(after) * 1000,
    Date.parse(after ?? '') - Date.now(),
  ].find(Number.isFinite);
  return waitMs === undefined ? undefined : Math.max(0, Math.ceil(waitMs));
}
