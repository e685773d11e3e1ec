import { basename } from 'node:path';
import { secretsOfVariable } from '@coppice/thread';
import type { KnownSecret } from './masker';
import { findShapes, withTag } from './shapes';

/** As a shell, YAML, JSON, TOML, XML or an INI file sets a value. */
const SETTING =
  /([A-Za-z_][\w.-]{0,80})["']?(?:[ \t]*=[ \t]*|:[ \t]+|:(?=["'])|>)(?:"([^"\n]*)"|'([^'\n]*)'|([^\s<{[][^\n<]*))/g;
const NETRC_PASSWORD = /\b(?:password|account)\s+(\S+)/g;
const PGPASS_PASSWORD = /^(?:(?:\\.|[^:\\\n])*:){4}(.+)$/gm;
/** A key's characters, and too many in a row for a word. */
const LONG_RUN = /[A-Za-z\d+/_-]{20,}=*/g;
/** Each secret that is found costs a search of every text that is masked. */
const MAX_SEARCHED_LENGTH = 256 * 1024;
const ONLY_SECRETS = /^\.?secrets(?:\.|$)/i;

/**
 * The secrets in the text of a file that is known to hold some. More counts here than elsewhere: each value whose name
 * suggests a secret, all that looks random, and in a file such as secrets.yml every value. Its lines may be numbered.
 */
export function secretsInFile(path: string, whole: string): KnownSecret[] {
  const text = whole.slice(0, MAX_SEARCHED_LENGTH);
  const file = basename(path);
  const inFormat = { '.netrc': NETRC_PASSWORD, '.pgpass': PGPASS_PASSWORD }[file];
  const passwords = Array.from(inFormat ? text.matchAll(inFormat) : [], ([, value = '']) => ({
    name: 'password',
    value,
  }));
  const settings = [...text.matchAll(SETTING)].flatMap(([, name = '', double, single, bare = '']) => {
    const value = double ?? single ?? bare.replace(/\s+#.*|[\s,]+$/g, '');
    if (ONLY_SECRETS.test(file)) return { name, value };
    return secretsOfVariable(name.replace(/(?<=[a-z])(?=[A-Z])|\./g, '_'), value);
  });
  // A known shape keeps the mask that it has everywhere else.
  const shaped = findShapes(text).map(({ start, end, name }) => ({ name, value: text.slice(start, end) }));
  const random = (text.match(LONG_RUN) ?? [])
    .filter((run) => /[A-Za-z\d]{12}/.test(run) && /\d/.test(run) && /[A-Za-z]/.test(run))
    .map((value) => ({ name: 'secret', value }));
  const others = [...passwords, ...settings, ...random].map(({ name, value }) => ({
    name: withTag(name, value),
    value,
  }));
  return [...shaped, ...others].filter(({ value }) => !/^\$|\[masked:/.test(value));
}
