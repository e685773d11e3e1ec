import {
  type CommandArgument,
  forEachChild,
  parse,
  type Redirect,
  type SyntaxNode,
  type WordPart,
} from 'unbash';

/** A word without its quotes, or undefined if only the running shell can know it, as with `$X` or `*.ts`. */
export type ShellWord = string | undefined;

export type ShellCommand = readonly ShellWord[];

export interface ShellScript {
  /** Each simple command, wherever it stands: in a pipe, a loop or a substitution. */
  readonly commands: readonly ShellCommand[];
  /** Those of `commands` that read another's output, which may be a program for them to run. */
  readonly pipedInto: ReadonlySet<ShellCommand>;
  readonly redirectedFiles: readonly string[];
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

/** Each level of substitution is parsed anew, so deep nesting would cost the square of its length. */
const MAX_SUBSTITUTIONS = 200;
const UNPARSED = "can't be parsed";
const HARMLESS_FILES = ['/dev/null', '/dev/stdout', '/dev/stderr'];

export function parseShell(source: string): ShellScript {
  const commands: ShellWord[][] = [];
  const pipedInto = new Set<ShellCommand>();
  const readsPipe = new Set<SyntaxNode>();
  const redirectedFiles: string[] = [];
  let gap: string | undefined;
  let concern: string | undefined;
  if (source.split(/[$<>]\(/).length - 1 > MAX_SUBSTITUTIONS) gap = 'has too many substitutions to parse';
  const pending: SyntaxNode[] = gap ? [] : [parse(source)];
  // Children are pushed in reverse, so that commands come out in the order written.
  for (let node = pending.pop(); node; node = pending.pop()) {
    if (!isPlain(node)) concern ??= CONCERNS[node.type] ?? 'has a loop, a condition or other complex syntax';
    if (node.type === 'Script' && node.errors?.length) gap ??= UNPARSED;
    if ('script' in node && !node.script) gap ??= UNPARSED;
    if (node.type === 'Command' && node.name) {
      const words = [node.name, ...node.args].map(literalValue);
      if (words[0] === undefined) gap ??= "has a variable or a glob in a program's name";
      commands.push(words);
      if (readsPipe.has(node)) pipedInto.add(words);
    }
    if (node.type === 'Redirect' && reachesFile(node)) {
      concern ??= 'redirects to or from a file';
      if (node.target) redirectedFiles.push(node.target.value);
    }
    const children: SyntaxNode[] = [];
    forEachChild(node, (child) => void children.push(child));
    for (const child of children.reverse()) {
      if (readsPipe.has(node) || (node.type === 'Pipeline' && child !== node.commands[0]))
        readsPipe.add(child);
      pending.push(child);
    }
  }
  return { commands, pipedInto, redirectedFiles, complete: gap === undefined, concern: gap ?? concern };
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
