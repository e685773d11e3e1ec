import {
  type Assignment,
  type CommandArgument,
  forEachChild,
  parse,
  type DoubleQuotedChild,
  type Redirect,
  type SyntaxNode,
  type WordPart,
} from 'unbash';

/** A word without its quotes, or undefined if only the running shell can know it, as with `$X` or `*.ts`. */
export type ShellWord = string | undefined;

export type ShellCommand = readonly ShellWord[];

/** A word as paths. Braces give it several texts, and `$HOME` is given as `~`. */
export interface PathWord {
  readonly texts: readonly string[];
  /** If so, `*` and `?` in the texts are wildcards. */
  readonly isGlob: boolean;
}

export interface ShellScript {
  /** Each simple command, wherever it stands: in a pipe, a loop or a substitution. */
  readonly commands: readonly ShellCommand[];
  /** Those of `commands` that read another's output, which may be a program for them to run. */
  readonly pipedInto: ReadonlySet<ShellCommand>;
  /** The words of each of `commands`. Undefined for one that only the running shell can know. */
  readonly pathWords: ReadonlyMap<ShellCommand, readonly (PathWord | undefined)[]>;
  readonly redirections: readonly { readonly target: PathWord; readonly writes: boolean }[];
  /** The first command, if it is sure to run, and in the script's own shell. */
  readonly opening: ShellCommand | undefined;
  /** False if there may be commands besides `commands`, or one of them has no known name. */
  readonly complete: boolean;
  /** Why the words of `commands` don't tell all that the script does, if they don't. */
  readonly concern: string | undefined;
}

/** Syntax that only joins commands or spells words. Whatever else the parser knows, or learns, is a concern. */
const PLAIN_SYNTAX = new Set<SyntaxNode['type']>([
  'Script',
  'Statement',
  'AndOr',
  'Pipeline',
  'Subshell',
  'BraceGroup',
  'CompoundList',
  'Command',
  'Time',
  'Negation',
  'Redirected',
  'Redirect',
  'FileDescriptor',
  'Word',
  'Literal',
  'SingleQuoted',
  'DoubleQuoted',
  'AnsiCQuoted',
  'SimpleExpansion',
  'Glob',
  'BraceExpansion',
]);

const CONCERNS: Partial<Record<SyntaxNode['type'], string>> = {
  Assignment: 'sets a variable',
  HereDoc: 'has a here-document',
  HereString: 'has a here-string',
  CommandExpansion: 'has a command substitution',
  ProcessSubstitution: 'has a process substitution',
  ParameterExpansion: 'has an expansion that can hide a command',
  ArithmeticExpansion: 'has an expansion that can hide a command',
};

const SIMPLE_VALUE = /^(\w[\w.,:=-]*)?$/;
/**
 * The variables that may be set in front of a command that a rule allows, with their values. They change what it
 * prints, or how it tests or builds. Any other could change which code runs, as PATH and NODE_OPTIONS do.
 */
const HARMLESS_VARIABLES = new Map<string, RegExp>([
  ...`CI NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE TERM COLUMNS LINES LANG LC_ALL VERBOSE LOG_LEVEL
    NODE_NO_WARNINGS PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED RUST_BACKTRACE RUST_LOG
    CARGO_TERM_COLOR CGO_ENABLED GOOS GOARCH`
    .split(/\s+/)
    .map((name) => [name, SIMPLE_VALUE] as const),
  // Another value could point a command at production's database.
  ...['NODE_ENV', 'RAILS_ENV', 'RACK_ENV', 'MIX_ENV'].map((name) => [name, /^(test|development)$/] as const),
  ...['PAGER', 'GIT_PAGER'].map((name) => [name, /^(cat)?$/] as const),
  ['DEBUG', /^([\w*][\w*,:-]*)?$/],
  ['TZ', /^\w[\w/+-]*$/],
]);

/** Each level of substitution is parsed anew, so deep nesting would cost the square of its length. */
const MAX_SUBSTITUTIONS = 200;
const MAX_BRACE_TEXTS = 64;
const UNPARSED = "can't be parsed";
const HARMLESS_FILES = ['/dev/null', '/dev/stdout', '/dev/stderr'];

export function parseShell(source: string): ShellScript {
  const commands: ShellWord[][] = [];
  const pipedInto = new Set<ShellCommand>();
  const readsPipe = new Set<SyntaxNode>();
  const harmless = new Set<SyntaxNode>();
  const pathWords = new Map<ShellCommand, (PathWord | undefined)[]>();
  const redirections: ShellScript['redirections'][number][] = [];
  let opening: ShellCommand | undefined;
  let gap: string | undefined;
  let concern: string | undefined;
  if (source.split(/[$<>]\(/).length - 1 > MAX_SUBSTITUTIONS) gap = 'has too many substitutions to parse';
  const pending: SyntaxNode[] = gap ? [] : [parse(source)];
  const openingNode = pending[0] && firstCommand(pending[0]);
  // Children are pushed in reverse, so that commands come out in the order written.
  for (let node = pending.pop(); node; node = pending.pop()) {
    if (!isPlain(node) && !harmless.has(node))
      concern ??= CONCERNS[node.type] ?? 'has a loop, a condition or other complex syntax';
    if (node.type === 'Script' && node.errors?.length) gap ??= UNPARSED;
    if ('script' in node && !node.script) gap ??= UNPARSED;
    if (node.type === 'Command' && node.name) {
      const words = [node.name, ...node.args].map(literalValue);
      if (words[0] === undefined) gap ??= "has a variable or a glob in a program's name";
      for (const before of node.prefix)
        if (before.type === 'Assignment' && isHarmless(before)) harmless.add(before);
      commands.push(words);
      pathWords.set(words, [node.name, ...node.args].map(pathWord));
      if (node === openingNode) opening = words;
      if (readsPipe.has(node)) pipedInto.add(words);
    }
    if (node.type === 'Redirect' && reachesFile(node)) {
      concern ??= 'redirects to or from a file';
      const target = node.target && pathWord(node.target);
      if (target) redirections.push({ target, writes: node.operator !== '<' });
    }
    const children: SyntaxNode[] = [];
    forEachChild(node, (child) => void children.push(child));
    for (const child of children.reverse()) {
      if (readsPipe.has(node) || (node.type === 'Pipeline' && child !== node.commands[0]))
        readsPipe.add(child);
      pending.push(child);
    }
  }
  const complete = gap === undefined;
  return { commands, pipedInto, pathWords, redirections, opening, complete, concern: gap ?? concern };
}

export function quoteWords(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : quote(word))).join(' ');
}

function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

function isPlain(node: SyntaxNode): boolean {
  if (node.type === 'ParameterExpansion') return !node.operation && !node.prefix && !node.index;
  return PLAIN_SYNTAX.has(node.type);
}

function isHarmless({ name, value, append, index }: Assignment): boolean {
  if (append || index || value.type === 'ArrayValue') return false;
  // The shell expands no glob in an assignment.
  const isKnown = (value.parts ?? []).every((part) => isLiteral(part) || part.type === 'Glob');
  return isKnown && (HARMLESS_VARIABLES.get(name)?.test(value.value) ?? false);
}

function reachesFile({ operator, target }: Redirect): boolean {
  const file = target && literalValue(target);
  if (file === undefined) return true;
  return (
    !HARMLESS_FILES.includes(file) && !((operator === '>&' || operator === '<&') && /^(\d+|-)$/.test(file))
  );
}

function literalValue(word: CommandArgument): ShellWord {
  if (word.type === 'Assignment') return undefined;
  return (word.parts ?? []).every(isLiteral) ? word.value : undefined;
}

function isLiteral(part: WordPart): boolean {
  if (part.type === 'DoubleQuoted') return part.parts.every(isLiteral);
  return part.type === 'Literal' || part.type === 'SingleQuoted' || part.type === 'AnsiCQuoted';
}

function firstCommand(node: SyntaxNode): SyntaxNode | undefined {
  if (node.type === 'Statement') return node.background ? undefined : firstCommand(node.command);
  if (node.type === 'Script' || node.type === 'AndOr')
    return node.commands[0] && firstCommand(node.commands[0]);
  return node;
}

function pathWord(word: CommandArgument): PathWord | undefined {
  if (word.type === 'Assignment') return undefined;
  const parts = word.parts?.flatMap<WordPart | DoubleQuotedChild>((part) =>
    part.type === 'DoubleQuoted' ? part.parts : [part],
  );
  let texts = parts ? [''] : [word.value];
  for (const part of parts ?? []) {
    const endings = textsOf(part, texts[0] === '');
    if (!endings || texts.length * endings.length > MAX_BRACE_TEXTS) return undefined;
    texts = texts.flatMap((text) => endings.map((ending) => text + ending));
  }
  // Another user's home, or `~-`.
  if (/^[~{]/.test(word.text) && texts.some((text) => /^~[^/]/.test(text))) return undefined;
  return { texts, isGlob: parts?.some(({ type }) => type === 'Glob' || type === 'BraceExpansion') ?? false };
}

/** A set of characters or a range becomes a wildcard, which matches no less. */
function textsOf(part: WordPart, isFirst: boolean): string[] | undefined {
  if (part.type === 'Literal' || part.type === 'SingleQuoted' || part.type === 'AnsiCQuoted')
    return [part.value];
  if (part.type === 'Glob') return [part.kind === 'star' ? '*' : '?'];
  if (part.type === 'BraceExpansion') {
    const inner = part.text.slice(1, -1);
    if (/[{[$`'"\\]/.test(inner)) return undefined;
    return inner.includes(',') ? inner.split(',') : ['*'];
  }
  if (isFirst && /^\$(HOME|\{HOME\})$/.test(part.text)) return ['~'];
  return isFirst && /^\$(PWD|\{PWD\})$/.test(part.text) ? ['.'] : undefined;
}
