import type { IncomingHttpHeaders } from 'node:http';
import { SIGN_IN_SECONDS } from '../auth/sign-ins';

/** A browser shares a host's cookies among its ports, and each home has a port of its own. */
const nameAt = ({ port }: URL): string => `coppice${port}`;

export function readCookie({ cookie = '' }: IncomingHttpHeaders, origin: URL): string | undefined {
  return new RegExp(`(?:^|;)\\s*${nameAt(origin)}=([\\w-]+)`).exec(cookie)?.[1];
}

/** An empty secret removes it. */
export function cookieHeader(secret: string, origin: URL): string {
  return [
    `${nameAt(origin)}=${secret}`,
    `Max-Age=${secret ? SIGN_IN_SECONDS : 0}`,
    // Not sent along with a visit to some other program's pages on this host.
    'Path=/coppice-api',
    'HttpOnly',
    'SameSite=Strict',
    ...(origin.protocol === 'https:' ? ['Secure'] : []),
  ].join('; ');
}
