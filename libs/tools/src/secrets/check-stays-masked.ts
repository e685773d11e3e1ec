import { basename } from 'node:path';
import { parseEnv } from 'node:util';
import { secretsOfVariable } from '@coppice/thread';
import { classifyPath } from '../paths/classify';
import { secretsInFile } from './file-secrets';
import { type KnownSecret, Masker, maskOf } from './masker';

/** Half of a secret this long is enough to know it by. */
const LONG_SECRET = 24;

interface FileChange {
  readonly path: string;
  readonly before: string;
  readonly after: string;
  /** The model's text, with the secrets put back. */
  readonly written: string;
}

/**
 * Many secrets are known only by what stands around them, such as a variable's name or a key's header. Throws if a
 * change takes that away, since its diff and the next read would show the secret.
 */
export function checkStaysMasked(masker: Masker, { path, before, after, written }: FileChange): void {
  const findings = masker.find(before);
  if (findings.length === 0) return;
  const later = maskerAfter(masker, path, before, after);
  const surplus = new Map<string, number>();
  const add = (value: string, step: number): unknown => surplus.set(value, (surplus.get(value) ?? 0) + step);
  for (const { start, end } of findings) add(before.slice(start, end), 1);
  for (const { start, end } of later.find(after)) add(after.slice(start, end), -1);

  let shown: readonly [before: string, after: string] | undefined;
  for (const { start, end, name } of findings) {
    const value = before.slice(start, end);
    if (surplus.get(value) === 0 && !written.includes(value)) continue;
    shown ??= [masker.mask(before), later.mask(after)];
    // Without its prefix, a token is no longer whole, and no less secret.
    const part = value.length < LONG_SECRET ? value : value.slice(value.length / 2);
    if (shown[1].split(part).length <= shown[0].split(part).length) continue;
    throw new Error(
      `After this change, ${maskOf(name)} would no longer be known as a secret, and would be shown. Nothing was written. ` +
        'Keep what marks it as one, such as a name that ends in PASSWORD or TOKEN, or ask the user to make the change.',
    );
  }
}

/** The values in a file of secrets are known only while it names them as secrets. */
function maskerAfter(masker: Masker, path: string, before: string, after: string): Masker {
  const isDotenv = /^\.env(\.|$)/.test(basename(path));
  if (!isDotenv && classifyPath(path, { userHomes: [], ownPaths: [] }) !== 'secret') return masker;
  const secretsIn = (text: string): KnownSecret[] =>
    isDotenv
      ? Object.entries(parseEnv(text) as Record<string, string>).flatMap(([name, value]) =>
          secretsOfVariable(name, value),
        )
      : secretsInFile(path, text);
  const old = new Set(secretsIn(before).map(({ value }) => value));
  const kept = new Set(secretsIn(after).map(({ value }) => value));
  return new Masker(masker.known.filter(({ value }) => !old.has(value) || kept.has(value)));
}
