import { required, VERSION } from '@coppice/protocol';
import { Command, CommanderError, type Option } from 'commander';
import type { Cli, Report } from '../cli';
import { accessCommands } from './access';
import { channelCommand } from './channel';
import { acpCommand, chatCommand } from './chat';
import { commonOptions } from './flags';
import type { CommandSpec } from './grammar';
import { installationCommands } from './installation';
import { residentCommand } from './resident';
import { scheduleCommand } from './schedule';
import { sessionCommand } from './session';
import { completionCommand, setupCommands } from './setup';
import { tasksCommand } from './tasks';
import { teamCommands } from './team';

type Request =
  | { readonly kind: 'help'; readonly text: string }
  | { readonly kind: 'mistake'; readonly message: string }
  | {
      readonly kind: 'command';
      readonly profile: string | undefined;
      readonly isLocal: boolean;
      readonly run: (cli: Cli) => Promise<Report>;
    };

export type Parsed = Request & { readonly format: Cli['format']; readonly followsRun: boolean };

interface CommonFlags {
  readonly profile?: string;
  readonly local?: boolean;
  readonly json?: boolean;
  readonly streamJson?: boolean;
}

const EXAMPLES = `
Examples:
  coppice                      (opens the terminal UI)
  coppice "why does the build fail?"
  coppice --continue "now mend it"
  coppice --resume 3f2a "and add a test"
  git diff | coppice chat "review this" -

With a prompt or with none, \`coppice\` takes the flags of \`coppice chat\`.`;

/** A bare word is far more often a command gone wrong than a prompt, and a prompt costs money. */
const LIKE_A_COMMAND = /^[\w.:-]*\w[\w.:-]*$/;

/** Every command. With none, the program is `chat`. */
export function programGrammar(): CommandSpec {
  const chat = chatCommand();
  return {
    ...chat,
    options: chatCommand().options?.map((option) => option.hideHelp()),
    subcommands: [
      chat,
      sessionCommand(),
      tasksCommand(),
      scheduleCommand(),
      residentCommand(),
      channelCommand(),
      acpCommand(),
      ...setupCommands(),
      ...accessCommands(),
      ...teamCommands(),
      ...installationCommands(),
      completionCommand(programGrammar),
    ],
  };
}

/** Decides what a command line asks for. It prints nothing, and loads no command. */
export function parseCommandLine(argv: string[]): Parsed {
  const grammar = programGrammar();
  let written = '';
  let reached: CommandSpec = grammar;
  let chosen: Command | undefined;
  const write = (text: string): void => void (written += text);
  const program = new Command('coppice')
    .description('A coding agent whose sessions outlive every process.')
    .usage('["PROMPT" | COMMAND] [options]')
    .version(VERSION)
    .enablePositionalOptions()
    .helpCommand(true)
    .exitOverride()
    .configureOutput({ writeOut: write, writeErr: write })
    .configureHelp({
      subcommandTerm: (command) => `${command.name()} ${command.usage()}`.replace(' [options]', ''),
    })
    .addHelpText('after', EXAMPLES);

  const define = (command: Command, spec: CommandSpec): void => {
    for (const option of [...(spec.options ?? []), ...commonOptions()]) command.addOption(option);
    if (spec.load) command.action(() => void (chosen = command));
    for (const subspec of spec.subcommands ?? []) {
      const subcommand = command.command(subspec.usage).summary(subspec.summary).description(subspec.summary);
      if (subspec.details) subcommand.addHelpText('after', `\n${subspec.details}`);
      command.hook('preSubcommand', (_parent, next) => void (next === subcommand && (reached = subspec)));
      define(subcommand, subspec);
    }
  };
  // Defining every command is slow. If the first argument names one, only that one is needed.
  const first = grammar.subcommands?.find(({ usage }) => usage.split(' ')[0] === argv[0]);
  define(program.argument('[prompt...]'), first ? { ...grammar, subcommands: [first] } : grammar);

  try {
    program.parse(argv, { from: 'user' });
    const command = required(chosen, 'command');
    checkAcrossCommands(program, command, reached);
    const flags = flagsOf(command);
    const args = (command.processedArgs as (string | string[] | undefined)[])
      .flat()
      .filter((arg) => arg !== undefined);
    const opensTui = command === program && args.length === 0;
    const load = opensTui ? async () => (await import('../tui/launch')).run : required(reached.load, 'load');
    return {
      kind: 'command',
      profile: flags.profile,
      isLocal: flags.local === true,
      run: async (cli) => (await load())(cli, args, flags as never),
      format: flags.streamJson ? 'stream-json' : flags.json ? 'json' : 'text',
      followsRun: reached.followsRun === true,
    };
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    const common = { format: formatAskedIn(argv), followsRun: reached.followsRun === true };
    const text = written.trimEnd();
    return error.exitCode === 0
      ? { kind: 'help', text, ...common }
      : { kind: 'mistake', message: text, ...common };
  }
}

/** The flags given to a command and before it. The later one wins, and a default never does. */
function flagsOf(command: Command): CommonFlags {
  const given = Object.entries(command.opts()).filter(([key]) => command.getOptionValueSource(key) === 'cli');
  return { ...command.opts(), ...(command.parent && flagsOf(command.parent)), ...Object.fromEntries(given) };
}

function checkAcrossCommands(program: Command, command: Command, spec: CommandSpec): void {
  const flags = flagsOf(command);
  if (flags.json && flags.streamJson)
    command.error("error: option '--json' cannot be used with '--stream-json'");
  if (command === program) return checkPrompt(program);
  const misplaced = chatFlagIn(program);
  if (misplaced) {
    const name = spec.usage.split(' ')[0];
    command.error(
      `error: only --profile, --local and --json go before a command: put ${misplaced.long} after '${name}'`,
    );
  }
}

/** The program takes chat's flags, unlisted, for a prompt that comes with no command. */
function chatFlagIn(program: Command): Option | undefined {
  return program.options.find(
    (option) => option.hidden && program.getOptionValueSource(option.attributeName()) === 'cli',
  );
}

function checkPrompt(program: Command): void {
  const [word] = program.args;
  // No command can follow a flag that names a session, and `--continue yes` is a usual thing to say.
  const { session, resume, fork, continue: latest } = program.opts<Record<string, unknown>>();
  const namesSession = session ?? resume ?? fork ?? latest;
  if (word === undefined || namesSession || !LIKE_A_COMMAND.test(word)) return;
  const names = program.commands.flatMap((command) => [
    command.name(),
    ...command.commands.map((subcommand) => `${command.name()} ${subcommand.name()}`),
  ]);
  const typed = word.toLowerCase();
  const similar = names.includes(typed)
    ? [typed]
    : names.filter((name) => name.split(' ').at(-1)?.startsWith(typed.slice(0, 3)));
  const hint = similar.length > 0 ? ` Did you mean ${similar.map((name) => `'${name}'`).join(' or ')}?` : '';
  const prompt = program.args.length > 1 ? `"${word} …"` : word;
  program.error(`error: unknown command '${word}'.${hint}\nTo send it as a prompt: coppice chat ${prompt}`);
}

/** For a command line that didn't parse: a script that asked for JSON still needs it. */
function formatAskedIn(argv: string[]): Cli['format'] {
  const flags = argv.includes('--') ? argv.slice(0, argv.indexOf('--')) : argv;
  return flags.includes('--json') ? 'json' : flags.includes('--stream-json') ? 'stream-json' : 'text';
}
