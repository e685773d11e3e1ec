import { basename } from 'node:path';
import { parseShell, quoteWords, type ShellCommand, type ShellScript, type ShellWord } from './shell';

/** Ends a prefix that covers only the command itself, with no further words and nothing piped into it. */
const EXACT = ' $';
const MAX_WRAPPED_WORDS = 16;
const MAX_SHELL_DEPTH = 4;

const words = (list: string): Set<string> => new Set(list.split(/\s+/));
const SHELLS = words('sh bash zsh dash ksh fish su eval');
/** These run the command that follows them. */
const WRAPPERS = words(
  'sudo doas env command builtin exec time timeout nice nohup setsid stdbuf xargs watch find npx',
);
/** Whatever their arguments, these change nothing. */
const HARMLESS = words('ls pwd echo cat head tail wc grep diff cut tr which stat du df true sleep');
/** These check the project, and their arguments choose which part. */
const CHECKERS = words(
  'pytest unittest jest vitest mocha ava tsc eslint oxlint mypy pyright flake8 pylint rspec rubocop phpunit',
);
/** These take a task's name after `run`. */
const TASK_RUNNERS = words('npm pnpm yarn bun');
/** These subcommands don't run what their arguments name, and throw no work away. */
const GIT_SUBCOMMANDS = words('status log diff show blame add commit');
const SUBCOMMANDS = new Map([
  ...[...TASK_RUNNERS].map((name) => [name, words('test build lint ci ls outdated')] as const),
  ...['cargo', 'go', 'dotnet', 'make', 'mvn', 'gradle', './gradlew', 'deno', 'swift', 'mix'].map(
    (name) => [name, words('test build check lint fmt clippy vet')] as const,
  ),
  ['playwright', words('test')],
  ['ruff', words('check')],
  ['biome', words('check lint')],
  ['prettier', words('--check')],
]);
/** These run the project's copy of the program that follows them, and give it all the words after its name. */
const LAUNCHERS = [
  ...['npx', 'bunx', 'npm exec --', 'pnpm exec', 'yarn exec', 'pnpm', 'yarn', 'bundle exec'],
  ...['uv run', 'poetry run', 'pipenv run', 'pdm run', 'hatch run', 'python -m'],
].map((launcher) => launcher.split(' '));
const LAUNCHER_OPTIONS = words('-y --yes --no --no-install -q --quiet --frozen --locked --no-sync --offline');
const PROJECT_BIN = /^(\.\/)?(node_modules\/\.bin|\.?venv\/bin|vendor\/bin)\//;

/** The rule to offer for a command. A program that we don't know to be mild gets only the exact command. */
export function proposePrefix(command: ShellCommand, piped: boolean): string | undefined {
  const [program = '', second = ''] = command;
  if (HARMLESS.has(program)) return program;
  if (program === 'git' && GIT_SUBCOMMANDS.has(second)) return `git ${second}`;
  const prefix = command.slice(0, checkLength(command.slice(0, MAX_WRAPPED_WORDS)));
  return prefix.length > 0 && prefix.every((word) => word !== undefined)
    ? quoteWords(prefix)
    : proposeExact(command, piped);
}

/** How many of a command's first words name a known way to test, check or build. 0 if they name none. */
function checkLength(command: ShellCommand): number {
  const [path = '', second = '', third = '-'] = command;
  const program = path.replace(PROJECT_BIN, '').replace(/^python[\d.]+$/, 'python');
  if (CHECKERS.has(program)) return 1;
  if (SUBCOMMANDS.get(program)?.has(second)) return 2;
  if (TASK_RUNNERS.has(program) && second === 'run' && /^\w[\w:.-]*$/.test(third)) return 3;
  if (program === 'node' || program === 'tsx') {
    // After a script's name, `--test` would be the script's own.
    const end = command.indexOf('--test');
    const isOwn = command.slice(1, end).every((word, index) => isOption(word) || isOption(command[index]));
    return isOwn ? end + 1 : 0;
  }
  const launcher = LAUNCHERS.find(
    ([name, ...rest]) => name === program && rest.every((word, index) => word === command[index + 1]),
  );
  if (!launcher) return 0;
  let start = launcher.length;
  while (LAUNCHER_OPTIONS.has(command[start] ?? '')) start++;
  const launched = checkLength(command.slice(start));
  return launched && start + launched;
}

export function proposeExact(command: ShellCommand, piped: boolean): string | undefined {
  return !piped && command.every((word) => word !== undefined) ? quoteWords(command) + EXACT : undefined;
}

export interface Prefix {
  readonly words: readonly string[];
  readonly exact: boolean;
}

export function tryParsePrefix(text: string): Prefix | undefined {
  const exact = text.trimEnd().endsWith(EXACT);
  const source = exact ? text.trimEnd().slice(0, -EXACT.length) : text;
  const { commands, concern } = parseShell(source);
  const [command] = commands;
  const isPlain = command && commands.length === 1 && !concern && command.every((word) => word !== undefined);
  return isPlain ? { words: command, exact } : undefined;
}

export function parsePrefix(text: string): Prefix {
  const prefix = tryParsePrefix(text);
  if (prefix) return prefix;
  throw new Error(
    `The approval rule for ${JSON.stringify(text)} isn't the plain words of one command, so no command can be ` +
      "judged. The user has to correct it in the profile's approvals.yml.",
  );
}

/** Strict, since it lets a command run: the very same words, from the first. */
export function allowsCommand(prefix: Prefix, command: ShellCommand, piped: boolean): boolean {
  if (prefix.exact && (piped || command.length !== prefix.words.length)) return false;
  return prefix.words.every((word, index) => word === command[index]);
}

/** Generous, since it holds a command back: `git push --force` also covers `/bin/git -C x push origin --force`. */
export function deniesCommand(prefix: Prefix, command: ShellCommand): boolean {
  const [program = '', ...wanted] = prefix.words;
  const [name = '', ...args] = command;
  if (basename(name) !== basename(program)) return false;
  if (prefix.exact && args.length !== wanted.length) return false;
  if (!wanted.filter(isOption).every((option) => hasOption(args, option))) return false;
  const operands = wanted.filter((word) => !isOption(word));
  let found = 0;
  for (const [index, word] of args.entries()) {
    if (found === operands.length) break;
    if (word === operands[found]) found++;
    // A word after an option may be its value.
    else if (!isOption(word) && !isOption(args[index - 1])) return false;
  }
  return found === operands.length;
}

/** The script's commands, and those that it passes to the likes of `sudo` and `sh -c`. */
export function unwrapCommands(script: ShellScript, depth = 0): ShellCommand[] {
  return script.commands.flatMap((command) => [
    ...wrappedCommands(command),
    ...nestedScripts(command, depth).flatMap((nested) => unwrapCommands(nested, depth + 1)),
  ]);
}

/** What the command may hand to a shell. */
export function nestedScripts(command: ShellCommand, depth: number): ShellScript[] {
  const shell = withoutWrappers(command, SHELLS);
  if (depth >= MAX_SHELL_DEPTH || !isOneOf(SHELLS, shell)) return [];
  const args = shell.slice(1).filter((word) => word !== undefined);
  return (shell[0] === 'eval' ? [args.join(' ')] : args).map(parseShell);
}

/** The command from the first of these programs that it wraps, or else as it is. */
export function withoutWrappers(command: ShellCommand, programs: Set<string>): ShellCommand {
  return wrappedCommands(command).find((candidate) => isOneOf(programs, candidate)) ?? command;
}

/** A wrapper's own options are unknown, so any of its first words may begin the command that it runs. */
function wrappedCommands(command: ShellCommand): ShellCommand[] {
  const starts = isOneOf(WRAPPERS, command) ? command.slice(0, MAX_WRAPPED_WORDS) : [command[0]];
  return starts.map((_, start) => command.slice(start));
}

function isOneOf(programs: Set<string>, [name = '']: ShellCommand): boolean {
  return programs.has(basename(name));
}

/** Letters count in any order or grouping. A longer word after one dash is more likely a name, as `-delete` is. */
function hasOption(args: readonly ShellWord[], option: string): boolean {
  const lettersOf = (word: ShellWord): string => /^-([A-Za-z]{1,4})$/.exec(word ?? '')?.[1] ?? '';
  const [wanted, given] = [lettersOf(option), args.map(lettersOf).join('')];
  return (
    args.includes(option) || (wanted !== '' && wanted.split('').every((letter) => given.includes(letter)))
  );
}

function isOption(word: ShellWord): boolean {
  return word?.startsWith('-') ?? false;
}
