import { describeError } from '@coppice/protocol';
import { type AST, RegExpParser, visitRegExpAST } from '@eslint-community/regexpp';

export const PCRE_FLAG = '--engine=pcre2';
/** Words and digits are ASCII, and no match begins after the line feed, which ripgrep shows to PCRE2. */
const PCRE_PREFIX = '(?aW)(?aP)(?<!\\n)';

/**
 * Gives ripgrep's flags for a JavaScript regular expression. Passing it on as it is would change its meaning:
 * there `\<` is the start of a word, `[[]` opens two classes, and `\d` matches the digits of every script.
 */
export function translatePattern(args: {
  pattern: string;
  literal?: boolean;
  ignoreCase?: boolean;
}): string[] {
  const source = args.literal ? args.pattern.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&') : args.pattern;
  // Unicode mode refuses harmless escapes such as \- and \", so it is on only where the pattern needs it.
  const unicode = /\\[pPu]\{/.test(source) && !args.literal;
  let pattern: AST.Pattern;
  try {
    pattern = new RegExpParser().parsePattern(source, 0, source.length, { unicode });
  } catch (error) {
    throw new Error(`${describeError(error)}. To search for plain text, set literal: true.`, {
      cause: error,
    });
  }
  const pcre = needsPcre(pattern);
  // Without Unicode mode, a character such as an emoji was parsed as two halves.
  const translated = translate(pattern, pcre).replace(
    /\\x\{(d[89ab]..)\}\\x\{(d[c-f]..)\}/g,
    (_, high: string, low: string) => String.fromCharCode(parseInt(high, 16), parseInt(low, 16)),
  );
  return [
    pcre ? PCRE_FLAG : '--engine=default',
    args.ignoreCase ? '--ignore-case' : '--case-sensitive',
    // With .* ripgrep collects one match in a line, not millions.
    `--regexp=${pcre ? PCRE_PREFIX : ''}(?:${translated}).*`,
  ];
}

/** The default engine is quicker and never gets stuck, but has no look-around and refuses a line break. */
function needsPcre(pattern: AST.Pattern): boolean {
  let needed = false;
  visitRegExpAST(pattern, {
    onBackreferenceEnter: () => (needed = true),
    onAssertionEnter: ({ kind }) => (needed ||= kind === 'lookahead' || kind === 'lookbehind'),
    onCharacterEnter: ({ value, parent }) =>
      (needed ||= (value === 10 || value === 13) && !(parent.type === 'CharacterClass' && parent.negate)),
  });
  return needed;
}

type PatternNode = AST.Pattern | AST.Element | AST.CharacterClassElement;

function translate(node: PatternNode, pcre: boolean): string {
  const mayMatchLineFeed =
    node.type === 'CharacterClass' ||
    node.type === 'CharacterSet' ||
    (node.type === 'Character' && node.value === 10);
  const needsGuard = pcre && mayMatchLineFeed && !node.parent.type.startsWith('CharacterClass');
  return (needsGuard ? '(?!\\n)' : '') + translateNode(node, pcre);
}

function translateNode(node: PatternNode, pcre: boolean): string {
  const all = (nodes: readonly PatternNode[]): string => nodes.map((each) => translate(each, pcre)).join('');
  const inner = 'alternatives' in node && node.type !== 'ClassStringDisjunction' ? node.alternatives : [];
  const body = inner.map(({ elements }) => all(elements)).join('|');
  switch (node.type) {
    case 'Pattern':
      return body;
    case 'Group': {
      const { add, remove } = node.modifiers ?? {};
      return `(?${add?.ignoreCase ? 'i' : ''}${remove?.ignoreCase ? '-i' : ''}:${body})`;
    }
    case 'CapturingGroup':
      return `(?<g${node.start}>${body})`;
    case 'Backreference':
      // In JavaScript, a reference to a group that took no part matches the empty text.
      return [node.resolved]
        .flat()
        .map(({ start }) => `(?(<g${start}>)\\k<g${start}>)`)
        .join('');
    case 'Quantifier':
      return `(?:${all([node.element])}){${node.min},${node.max < Infinity ? node.max : ''}}${node.greedy ? '' : '?'}`;
    case 'Character':
      return /^[a-z\d]$/i.test(node.raw) && node.value > 32 ? node.raw : `\\x{${node.value.toString(16)}}`;
    case 'CharacterClassRange':
      return `${all([node.min])}-${all([node.max])}`;
    case 'CharacterClass':
      if (node.elements.length === 0) return node.negate ? '.' : '[^\\s\\S]';
      return `[${node.negate ? '^' : ''}${all(node.elements)}]`;
    case 'CharacterSet': {
      if (node.kind !== 'digit' && node.kind !== 'word') return node.raw;
      const set = `[:${node.negate ? '^' : ''}${node.kind}:]`;
      return node.parent.type === 'CharacterClass' ? set : `[${set}]`;
    }
    case 'Assertion':
      if (node.kind === 'lookahead') return `(?${node.negate ? '!' : '='}${body})`;
      if (node.kind === 'lookbehind') return lookbehind(node, body);
      return node.kind === 'word' && !pcre ? `(?-u:${node.raw})` : node.raw;
    case 'ClassStringDisjunction':
    case 'ExpressionCharacterClass':
      throw new Error(`${node.raw} needs the flag v, which is never set.`);
  }
}

function lookbehind(node: AST.LookbehindAssertion, body: string): string {
  const sign = node.negate ? '!' : '=';
  let isBounded = true;
  visitRegExpAST(node, {
    onBackreferenceEnter: () => (isBounded = false),
    onQuantifierEnter: ({ min, max }) => (isBounded &&= min === max || max === 1),
  });
  if (isBounded) return `(?<${sign}${body})`;
  // PCRE2 looks back only a bounded length. So this remembers the rest of the line, and steps back a character
  // at a time until the body matches with just that rest after it.
  const [rest, step] = [`rest${node.start}`, `step${node.start}`];
  return `(?${sign}(?=(?<${rest}>.*))(?<${step}>(?=(?:${body})\\k<${rest}>(?!.))|(?<=(?=(?&${step})).)))`;
}
