import { looksSecret } from '@coppice/thread';
import type { McpLaunch } from './launch';

const URL_PASSWORD = /:\/\/[^:/@]*:([^@/]+)@/;
/** A shorter value would be found in too many places where it isn't the secret. */
const MIN_SECRET_LENGTH = 6;

/**
 * Takes what a server was given out of what it says, which goes into history. In `output`, only the values that look
 * like secrets are hidden: a result must be able to say "production". In a `failure`, all are.
 */
export function secretHider({ target }: McpLaunch, where: 'output' | 'failure'): (text: string) => string {
  const given =
    target.type === 'stdio'
      ? Object.entries(target.env)
      : [...Object.entries(target.headers), ...new URL(target.url).searchParams];
  const secrets = given
    .flatMap(([name, value]) => [
      ...(where === 'failure' || looksSecret(name) ? [value, value.replace(/^\w+ /, '')] : []),
      URL_PASSWORD.exec(value)?.[1] ?? '',
    ])
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)])
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length);
  return (text) => secrets.reduce((hidden, secret) => hidden.replaceAll(secret, '(hidden)'), text);
}
