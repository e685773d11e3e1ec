import type { IncomingMessage } from 'node:http';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import type { SignIns } from '../auth/sign-ins';
import { cookieHeader, readCookie } from './cookie';
import { noSuchPage } from './pages';
import type { Reply } from './reply';

/** The one route that isn't the protobuf API, since a WebSocket call can't set a cookie. */
export async function signInReply(
  { method, headers }: IncomingMessage,
  origin: URL,
  signIns: SignIns,
): Promise<Reply> {
  const secret = readCookie(headers, origin);
  const setCookie = (value: string): Reply => ({
    status: 204,
    headers: { 'set-cookie': cookieHeader(value, origin) },
  });

  if (method === 'GET') {
    const { caller } = await signIns.identify(secret);
    return { status: 200, headers: { 'content-type': 'application/json' }, body: JSON.stringify(caller) };
  }
  if (method === 'DELETE') {
    if (secret) await signIns.end(secret);
    return setCookie('');
  }
  if (method !== 'POST') throw noSuchPage();

  const [, scheme, credential] = /^(Bearer|Link) (\S+)$/.exec(headers.authorization ?? '') ?? [];
  if (!credential) throw new CoppiceError(ProblemCode.UNAUTHENTICATED, 'Signing in takes a link or a token.');
  return setCookie(await (scheme === 'Link' ? signIns.withLink(credential) : signIns.withToken(credential)));
}
