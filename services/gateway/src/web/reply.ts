import type { OutgoingHttpHeaders } from 'node:http';
import { ProblemCode, toProblem } from '@coppice/protocol';

export interface Reply {
  readonly status: number;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string | Buffer;
}

const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' blob:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
];

/** On every reply. */
export const USUAL_HEADERS: OutgoingHttpHeaders = {
  'content-security-policy': CONTENT_POLICY.join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-dns-prefetch-control': 'off',
  'cache-control': 'no-store',
  'content-type': 'text/plain; charset=utf-8',
};

const HTTP_STATUS = new Map<ProblemCode, number>([
  [ProblemCode.INVALID_ARGUMENT, 400],
  [ProblemCode.UNAUTHENTICATED, 401],
  [ProblemCode.FORBIDDEN, 403],
  [ProblemCode.NOT_FOUND, 404],
  [ProblemCode.UNAVAILABLE, 503],
  [ProblemCode.STORAGE_FULL, 507],
]);

export function refusalOf(error: unknown): Reply & { body: string } {
  const { code, message } = toProblem(error);
  return { status: HTTP_STATUS.get(code) ?? 500, body: message };
}
