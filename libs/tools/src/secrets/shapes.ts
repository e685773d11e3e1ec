import { hash, randomBytes } from 'node:crypto';
import { rules } from '@secretlint/secretlint-rule-preset-recommend';
import type { SecretLintRuleContext, SecretLintSourceCode } from '@secretlint/types';
import { type Assignment, isPlainPassword } from './plain-passwords';

/** Where a text holds a secret. It never spans two lines, so masking keeps line numbers. */
export interface Finding {
  readonly start: number;
  readonly end: number;
  /** What its mask calls it. */
  readonly name: string;
}

/**
 * `filter-comments` lets a text turn masking off, and `gcp` opens files. The other three report a whole URL or key,
 * and only once all of it is there: `findPasswords` and `findPrivateKeys` take their place.
 */
const UNUSED_RULES = /-(filter-comments|gcp|basicauth|database-connection-string|privatekey)$/;

/** The shapes that secretlint lacks. */
const TOKENS: Readonly<Record<string, RegExp>> = {
  'api-key': /\b(?:sk|xai)-(?=[\w-]{0,200}[A-Za-z\d]{16})(?=[\w-]{0,200}\d)[\w-]{24,400}/g,
  aws: /\b(?:AKIA|ASIA)[A-Z\d]{16}\b/g,
  coppice: /\bcoppice_[\da-f]{64}\b/g,
  google: /\bAIza[\w-]{35}(?![\w-])/g,
  jwt: /\beyJ[\w-]{10,2000}\.eyJ[\w-]{10,8000}\.[\w-]{20,2000}/g,
  stripe: /\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z\d]{24,200}/g,
  telegram: /AA(?<=\d{8}:AA)[\w-]{33}(?![\w-])/g,
};

/** Also the sample token of jwt.io, and the variables that npm sets, which can be as long as its tokens. */
const PLACEHOLDER =
  /x{6}|\*{3}|0{12}|example|your(?:[-_]|api|key|pass|secret|token)|placeholder|[-_]here$|\.eyJzdWIiOiIxMjM0NTY3ODkw|^npm_\w*_|^x[a-z]{3}-\D*$/i;
/** What samples and local set-ups have in a secret's place. Masking these would garble ordinary text. */
const COMMON_WORD =
  /^(?:(?:my|the|test|dev|fake|dummy|db|api|no)[-_]?)*(?:pass(?:word|wd)?|secret|token|key|user(?:name)?|admin|root|guest|change[-_]?(?:me|it)|postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis|rabbitmq|minioadmin|ollama|lm-?studio|local(?:host)?|development|production|testing|default|(?:en|dis)abled|required|undefined|unused|not[-_]?needed|masked|redacted|hidden)$/i;
const MIN_LENGTH = 6;
const MIN_MIXED_LENGTH = 8;
const MIN_TOKEN_LENGTH = 20;
/** By character code. */
const IS_IN_TOKEN = Array.from({ length: 128 }, (_, code) => /[\w+/=-]/.test(String.fromCharCode(code)));
const TAG_KEY = randomBytes(16).toString('hex');

const URL_PASSWORD = /:\/\/([^\s:/@'"]{0,200}):([^\s/@'"`<>[\]{}()$]{1,200})@([\w.-]{1,200})/g;
const SECRET_NAME =
  /pass(?:word|wd|phrase)|p(?:ass|wd)(?<=(?:db|sql|pg|redis|mongo|smtp|mail|ftp|ssh|ldap|proxy|admin|root|user)[_.-]?p(?:ass|wd))|secret|token|(?:api|secret|access|private)[_-]?key(?:_base)?/
    .source;
const SEPARATOR = /\\?["']?(?: {0,40}= ?|: {1,40}|:(?=\\?["']))/.source;
const QUOTED_VALUE = /\\?["']([^\s"'\\]{6,2000})(?=[\s"'\\]|$)/.source;
const BARE_VALUE = /((?:[\w+/~!@#%^&*=.$?\u00c0-\u024f-]){6,2000})(?![^\s"',;}\\])/.source;
/** As a shell, YAML, JSON, TOML or an INI file sets a value. */
const ASSIGNMENT = new RegExp(`(${SECRET_NAME})(${SEPARATOR})(?:${QUOTED_VALUE}|${BARE_VALUE})`, 'gi');
const PHRASE_ASSIGNMENT = new RegExp(
  `(pass(?:word|wd|phrase)|secret)(${SEPARATOR})${/\\?["']([^\s"'\\]{1,40}(?: [^\s"'\\]{1,40}){1,11})(?=\\?["'])/.source}`,
  'gi',
);
const OPEN_ASSIGNMENT = new RegExp(`(?:${SECRET_NAME})${SEPARATOR}${/(\\?["'][^\n"']*)?$/.source}`, 'i');
/** A variable, a template, a mask, or a password's hash. */
const STAND_IN =
  /^[$=<[{]|\$[{(]|\{\{|\$[A-Z_]+\d*(?![A-Za-z\d])|^(?:pbkdf2|scrypt|argon2|bcrypt|sha\d+)\w*[$:]/;
/** These tokens open nothing, and the next request has to repeat them. */
const CURSOR_NAME = /(?:page|next|continuation|pagination|cursor|sync|resume)[_-]?token$/i;
/** Outside `NAME=value`, such a name is as often given something about a secret. */
const ABOUT_A_SECRET = [
  // A URL or a path.
  /^(?:[a-z]+:\/\/|arn:|\.{1,2}\/|~\/|\/[a-z]+\/)|\.(?:pem|key|json|txt)$/,
  // The code between two strings.
  /^\+[a-z_.]+[+)]/i,
  // A package's version.
  /^(?:npm:|workspace:|[~^>v=]*\d+\.\d+\.)/,
];
/** As in the name of a resource, or in a test. */
const WORDS = [
  /^[a-z]+(?:[-_.:/](?:[a-z]+|[a-z]{0,3}\d{1,4}))+$/,
  /^(?:test|pass(?:word)?|secret|token)+\d{1,4}$/i,
];
/** What code has where YAML has a value without quotes. */
const CODE = [
  /^[A-Za-z_]+\$\d$/,
  /^[&*!@](?:[a-z_.-]+\d*)$/i,
  /^[A-Za-z_][A-Za-z_]*\d+(?:(?:_?[A-Z]|_)[a-z]{2,})+[!]?$/,
  /^[A-Z]+\d*(?:_[A-Z]+\d*|_\d+)+$/,
  /^(?:[a-z]+(?:(?:_?[A-Z]|_)[a-z]+)*(?:_?[vV]|_)?\d|[A-Za-z]*(?:[Bb]ytes|[Ii]nt|[Hh]ash|[Bb]ase|[Ss]ha|String)\d+)$/,
];
/** A property's path, or a product. */
const EXPRESSION = /^(?:[a-z_]+(?:\d+[a-z_]*)?(?:\.[a-z_]+(?:\d+[a-z_]*)?)+|\d+\*[a-z_]+)$/i;

const PRIVATE_KEY_HEADER = /-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g;
const PRIVATE_KEY_FOOTER = /-----END [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g;
/** How far from a secret the text that reveals it can be: the length of the largest private key. */
export const CONTEXT_LENGTH = 16 * 1024;
/** Between its header and its body, a key may have a blank line and fields such as `Proc-Type`. */
const MAX_KEY_FIELDS = 5;

/** Whether a value is too short or too common to be told from ordinary text. */
export function isCommonplace(value: string): boolean {
  return value.length < MIN_LENGTH || /^\d{1,7}$/.test(value) || COMMON_WORD.test(value);
}

/** Where an unfinished value begins, if the name that it is given may make it a secret. In quotes it may have spaces. */
export function openValueStart(text: string): number | undefined {
  const match = OPEN_ASSIGNMENT.exec(text.slice(-600));
  return match ? text.length - (match[1]?.length ?? 0) : undefined;
}

/**
 * Tells apart two passwords with one name, so that neither is written for the other. A password may be guessable, and
 * a plain digest would confirm a guess.
 */
export function withTag(name: string, value: string): string {
  return `${name}-${digest(TAG_KEY + value)}`;
}

/** The secrets that show by their form alone, in no order. */
export function findShapes(text: string): Finding[] {
  return [...findTokens(text), ...findPasswords(text)]
    .filter(({ start, end }) => !PLACEHOLDER.test(text.slice(start, end)))
    .concat(findPrivateKeys(text));
}

/** Each line of a key's body, also behind a line number or a diff's sign, or with `\n` for its line ends. */
export function findPrivateKeys(text: string): Finding[] {
  const findings: Finding[] = [];
  for (const header of text.matchAll(PRIVATE_KEY_HEADER)) {
    const from = header.index + header[0].length;
    const [body = ''] = text.slice(from, from + CONTEXT_LENGTH).split('-----', 1);
    let fields = 0;
    let isInBody = false;
    for (const { 0: line, index } of body.matchAll(/(?:[^\n\\]|\\(?![rn]))+/g)) {
      const skipped = body[index - 1] === '\\' ? 1 : 0;
      const runs = [...line.slice(skipped).matchAll(/[A-Za-z\d/][A-Za-z\d+/]*=*/g)];
      const long = runs.filter(([run]) => run.length >= 40 && (isInBody || /[A-Z]/.test(run)));
      const secret =
        long.length > 0 ? long : runs.slice(-1).filter(([run]) => isInBody && mayEndBody(line, run));
      for (const run of secret)
        findings.push(token('private-key', run[0], from + index + skipped + run.index));
      if (long.length > 0) isInBody = true;
      else if (runs.length > 0 && (isInBody || ++fields > MAX_KEY_FIELDS)) break;
    }
  }
  return findings.concat(findKeyEnds(text));
}

/** The lines above a footer that has no header, as `tail` shows them. */
function findKeyEnds(text: string): Finding[] {
  const findings: Finding[] = [];
  for (const { index: footer } of text.matchAll(PRIVATE_KEY_FOOTER)) {
    const from = Math.max(0, footer - CONTEXT_LENGTH);
    const above = text.slice(from, footer);
    if (above.lastIndexOf('-----BEGIN ') > above.lastIndexOf('-----END ')) continue;
    const lines = [...above.matchAll(/([^\n]*)\n/gy)].reverse();
    for (const [count, { 1: line = '', index }] of lines.entries()) {
      const run = /^(?:[-+\d:]*\s+|[-+])?([A-Za-z\d+/]+=*)\r?$/.exec(line)?.[1] ?? '';
      if (count === 0 ? !mayEndBody(line, run) : run.length < 40) break;
      findings.push(token('private-key', run, from + index + line.lastIndexOf(run)));
    }
  }
  return findings;
}

/** Only the body's last line is short. A plus that it begins with looks like a diff's sign, and isn't in `run`. */
function mayEndBody(line: string, run: string): boolean {
  return run.length >= 4 || (run !== '' && line.includes(`+${run}`));
}

function findTokens(text: string): Finding[] {
  // Each kind has a word this long, and much output has none.
  if (!hasLongWord(text)) return [];
  const own = Object.entries(TOKENS).flatMap(([kind, pattern]) =>
    Array.from(text.matchAll(pattern), ({ 0: value, index }) => token(kind, value, index)),
  );
  return [...findWithSecretlint(text), ...own];
}

/** Reads each stretch from its end, and so skips most characters. A regular expression takes many times as long. */
function hasLongWord(text: string): boolean {
  for (let start = 0; start + MIN_TOKEN_LENGTH <= text.length;) {
    let at = start + MIN_TOKEN_LENGTH - 1;
    while (at >= start && IS_IN_TOKEN[text.charCodeAt(at)]) at--;
    if (at < start) return true;
    start = at + 1;
  }
  return false;
}

function findPasswords(text: string): Finding[] {
  const findings: Finding[] = [];
  for (const { 1: user = '', 2: value = '', index } of text.matchAll(URL_PASSWORD)) {
    if (isCommonplace(value) || value === user || /^%\w+%$/.test(value)) continue;
    const start = index + `://${user}:`.length;
    findings.push({ start, end: start + value.length, name: withTag('password', value) });
  }
  for (const match of [...text.matchAll(ASSIGNMENT), ...text.matchAll(PHRASE_ASSIGNMENT)]) {
    const { 0: whole, 1: word = '', 2: separator = '', 3: quoted, 4: bare = '', index } = match;
    const value = quoted ?? bare;
    if (EXPRESSION.test(value) || STAND_IN.test(value)) continue;
    let start = index;
    while (start > 0 && index - start < 40 && /\w/.test(text.charAt(start - 1))) start--;
    const name = text.slice(start, index) + word;
    const end = index + whole.length;
    const [before, after] = [text.slice(Math.max(0, start - 12), start), text.slice(end, end + 42)];
    const assignment = { before, name, separator, value, isQuoted: quoted !== undefined, after };
    if (CURSOR_NAME.test(name) || !(isMixedSecret(assignment, word) || isPlainSecret(assignment))) continue;
    findings.push({ start: end - value.length, end, name: withTag(name, value) });
  }
  return findings;
}

/** A value with letters and digits is seldom anything else. */
function isMixedSecret({ separator, value, isQuoted }: Assignment, word: string): boolean {
  if (value.length < MIN_MIXED_LENGTH || !/\d/.test(value) || !/[a-z]/i.test(value) || value.includes(' '))
    return false;
  if (word === word.toUpperCase() && separator === '=') return true;
  return ![...ABOUT_A_SECRET, ...WORDS, ...(isQuoted ? [] : CODE)].some((pattern) => pattern.test(value));
}

function isPlainSecret(assignment: Assignment): boolean {
  const { value } = assignment;
  return (
    !isCommonplace(value) &&
    !ABOUT_A_SECRET.some((pattern) => pattern.test(value)) &&
    isPlainPassword(assignment)
  );
}

/** The rules are called directly. secretlint's own runner is asynchronous, and its profiler keeps a record of every run. */
function findWithSecretlint(text: string): Finding[] {
  const findings: Finding[] = [];
  const source = { content: text, filePath: 'output', ext: '' } as SecretLintSourceCode;
  for (const rule of rules.filter(({ meta }) => !UNUSED_RULES.test(meta.id))) {
    const kind = rule.meta.id.replace('@secretlint/secretlint-rule-', '');
    const context: SecretLintRuleContext = {
      sharedOptions: {},
      createTranslator: () => (messageId, data) => ({ message: '', messageId: String(messageId), data }),
      ignore: () => undefined,
      report({ message, range: [start, end] }) {
        // One rule's range begins at the variable's name. Each rule's message has the secret itself.
        const [value = text.slice(start, end)] = Object.values(
          (message.data ?? {}) as Record<string, string>,
        );
        findings.push(token(kind, value, Math.max(start, text.indexOf(value, start))));
      },
    };
    void rule.create(context, {}).file?.(source);
  }
  return findings;
}

/** The digest tells two tokens of one kind apart. */
function token(kind: string, value: string, start: number): Finding {
  return { start, end: start + value.length, name: `${kind}-${digest(value)}` };
}

function digest(text: string): string {
  return hash('sha256', text).slice(0, 6);
}
