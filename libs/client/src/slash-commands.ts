import {
  ApprovalMode,
  type Command,
  CoppiceError,
  EFFORTS,
  enumName,
  enumNames,
  enumValue,
  hasProblem,
  type ModelChoice,
  ProblemCode,
  type Session,
  splitEffort,
} from '@coppice/protocol';
import {
  chosenTools,
  goalText,
  jobText,
  modelText,
  NO_JOBS,
  oneLine,
  parseSlashCommand,
  parseToolChoice,
  sessionText,
  stoppedJobsText,
  TOOL_CHOICE_ADVICE,
  type ToolChoice,
  toolsText,
} from '@coppice/thread';
import { type CommandIo, type CommandPage, invalid, storedHandle, storedSession } from './command-client';
import { discard, land, runAttempts, sayDiff, sayReview } from './file-commands';
import type { Link } from './link';
import { findModels, modelNamed } from './models';
import { expandPromptFile, listProfileTools, listPromptFiles, type SessionLocation } from './profiles';
import type { GoalChange } from './session-handle';

export interface CommandClient extends CommandIo {
  /** The client's own pickers and pages. One is used if its command has no `run`, or was given no argument. */
  readonly ui: CommandUi;
}

export type CommandUi = { readonly [Name in CommandName]?: CommandPage };

export interface SlashCommand {
  /** As in `[PATH]`. Without one, the command refuses an argument. */
  readonly argument?: string;
  readonly summary: string;
  /**
   * It doesn't need an idle session, so the terminal UI runs it during a turn. With `duringTurn`, it otherwise keeps
   * its place among what was typed, since a prompt after it may count on it.
   */
  readonly atOnce?: boolean | 'duringTurn';
  /** A prompt file or skill of the same name runs in its place. Many people have a `review` of their own. */
  readonly yields?: boolean;
  /** Unset if it needs a screen. It is then offered only by the clients whose `ui` has it. */
  readonly run?: (client: CommandClient, argument: string) => Promise<void> | void;
}

/** Every built-in command, in the order that they are listed. */
const COMMANDS = {
  help: { summary: 'list the commands', atOnce: true, run: help },
  side: { argument: '[QUESTION]', summary: 'ask in a thread that leaves no trace', atOnce: true },
  continue: {
    summary: 'release what is held, or go on after a stop or a failure',
    atOnce: true,
    run: continueWork,
  },
  queue: { argument: 'TEXT', summary: 'send it once this turn has ended', atOnce: true, run: queue },
  attach: { argument: 'PATH', summary: 'add a file or an image to the next prompt', atOnce: true },
  plan: { argument: '[TEXT]', summary: 'enter or leave plan mode; with text, plan that', run: plan },
  goal: {
    argument: '[TEXT]',
    summary: 'show or set the goal; or pause, resume or clear it',
    atOnce: true,
    run: goal,
  },
  jobs: {
    argument: '[stop JOB]',
    summary: 'list the background commands; or stop one, or all',
    atOnce: true,
    run: jobs,
  },
  compact: { argument: '[FOCUS]', summary: 'summarize the older context now', run: compact },
  earlier: { summary: 'show more of a long thread', atOnce: true },
  diff: {
    argument: '[last|ENTRY]',
    summary: 'show what this session, or one turn, changed',
    atOnce: true,
    yields: true,
    run: diff,
  },
  review: {
    argument: '[FOCUS]',
    summary: 'have a fresh agent look the changes over',
    yields: true,
    run: review,
  },
  land: {
    argument: '[apply|undo|resolve]',
    summary: "bring this worktree's changes into the checkout",
    yields: true,
    run: land,
  },
  discard: {
    argument: '[force]',
    summary: 'remove this worktree, and keep its branch',
    yields: true,
    run: discard,
  },
  attempts: {
    argument: '[N PROMPT]',
    summary: 'try a prompt N ways, with --model and --check; or compare them',
    atOnce: 'duringTurn',
    yields: true,
    run: attempts,
  },
  new: { argument: '[--worktree] [ROLE]', summary: 'begin a new session' },
  resume: { argument: '[ID]', summary: 'open a saved session, of any profile' },
  sessions: { summary: 'search, open or fork saved sessions' },
  session: { argument: '[rename|reload|delete]', summary: 'show or change this session', run: session },
  reload: { summary: 'read the settings, instructions and MCP servers afresh', run: reload },
  profile: { argument: '[NAME]', summary: 'begin a session in another profile' },
  export: { argument: '[PATH]', summary: 'save this session as HTML, or as .jsonl' },
  tree: { summary: 'browse every branch; jump, rewind, label or fork' },
  rewind: { argument: '[ENTRY]', summary: 'go back, and put the files back too' },
  branch: { summary: 'edit an earlier message in a new session' },
  fork: { argument: '[--worktree]', summary: 'go on in a copy of the whole tree' },
  clone: { summary: 'go on in a copy of the active thread' },
  model: { argument: '[WORDS]', summary: "search for this session's model, or name it", run: model },
  effort: { argument: '[LEVEL]', summary: 'choose how hard the model reasons', run: effort },
  provider: { argument: '[NAME]', summary: 'choose a provider, and connect it' },
  tools: { argument: '[NAMES]', summary: "choose this session's tools; or all, or none", run: tools },
  approval: {
    argument: '[MODE]',
    summary: 'choose what asks first in this session',
    atOnce: 'duringTurn',
    run: approval,
  },
  delivery: { summary: 'deliver waiting messages singly, or all together' },
  settings: { summary: "change the profile's settings" },
  quit: { summary: 'leave; running work goes on', atOnce: true },
} satisfies Record<string, SlashCommand>;

export type CommandName = keyof typeof COMMANDS;

/** The commands that have no `run`. The terminal UI has all of them. */
export type UiCommandName = {
  [Name in CommandName]: (typeof COMMANDS)[Name] extends { run: unknown } ? never : Name;
}[CommandName];

/** A row of a client's list of commands. */
export interface ListedCommand extends Pick<SlashCommand, 'argument' | 'summary'> {
  readonly name: string;
}

/** The built-in command of that name, in any letter case, if a client with this `ui` has it. */
export function builtInCommand(ui: CommandUi, typedName: string): SlashCommand | undefined {
  const name = typedName.toLowerCase();
  if (!isCommandName(name)) return undefined;
  const command: SlashCommand = COMMANDS[name];
  return command.run || ui[name] ? command : undefined;
}

/** A client's built-in commands, and then the prompt files and skills. A built-in one wins its name, unless it yields. */
export function listSlashCommands(ui: CommandUi, promptFiles: readonly Command[]): ListedCommand[] {
  const builtIn = Object.keys(COMMANDS).flatMap((name) => {
    const command = builtInCommand(ui, name);
    const isReplaced = command?.yields && promptFiles.some((file) => file.name.toLowerCase() === name);
    return command && !isReplaced ? { name, argument: command.argument, summary: command.summary } : [];
  });
  const found = promptFiles
    .filter(({ name }) => !builtIn.some((command) => command.name === name.toLowerCase()))
    // An empty hint still takes an argument.
    .map(({ name, argumentHint, description, problem }) => ({
      name,
      argument: argumentHint,
      summary: problem || description,
    }));
  return [...builtIn, ...found];
}

export function usageOf({ name, argument }: Pick<ListedCommand, 'name' | 'argument'>): string {
  return `/${name} ${argument ?? ''}`.trim();
}

/** Runs a built-in command, or else sends the prompt file or skill of that name. It throws on a mistake. */
export async function runSlashCommand(
  client: CommandClient,
  typedName: string,
  argument: string,
): Promise<void> {
  const name = typedName.toLowerCase();
  const command = builtInCommand(client.ui, name);
  if ((!command || command.yields) && (await sendPromptFile(client, name, argument, !command))) return;
  if (!command) throw invalid(`There is no /${name}. ${COMMAND_ADVICE}`);
  const isRequired = command.argument !== undefined && !command.argument.startsWith('[');
  const usage = `Usage: ${usageOf({ name, ...command })}`;
  if (argument === '' && isRequired) return client.say(usage);
  // An error gives the user's words back to them.
  if (argument !== '' && command.argument === undefined) throw invalid(usage);
  const ui = client.ui[name as CommandName];
  return ui && (argument === '' || !command.run) ? ui(argument) : command.run?.(client, argument);
}

/** False if there is none of that name. */
async function sendPromptFile(
  client: CommandClient,
  name: string,
  argument: string,
  isNeeded: boolean,
): Promise<boolean> {
  const { text, command } = await expandPromptFile(client.link, client.target, `/${name} ${argument}`).catch(
    (error: unknown) => {
      // What a session changed can be shown without its directory.
      if (isNeeded || !hasProblem(error, ProblemCode.HOST_OFFLINE, ProblemCode.DIRECTORY_MISSING))
        throw error;
      return { text: '', command: undefined };
    },
  );
  if (command) await client.send(text);
  return Boolean(command);
}

/**
 * The prompt to send for text that names no built-in command of the client. A prompt file or skill is expanded, and
 * another client's command is refused. Any other `/name` may be a path, such as `/usr`, so it is sent with a warning.
 */
export async function promptOf(
  link: Link,
  location: SessionLocation,
  typed: string,
  { warn, signal }: { warn: (text: string) => Promise<void> | void; signal?: AbortSignal },
): Promise<string> {
  const name = parseSlashCommand(typed)?.name;
  const { text, command } = await expandPromptFile(link, location, typed, signal);
  if (name === undefined || command) return text;
  if (isCommandName(name.toLowerCase()))
    throw invalid(`/${name} works in the terminal UI, but not here. ${COMMAND_ADVICE}`);
  await warn(`No command is named /${name}, so the text is sent as it is.`);
  return text;
}

const COMMAND_ADVICE = '/help lists the commands. A space before it makes it a prompt.';

function isCommandName(name: string): name is CommandName {
  return Object.hasOwn(COMMANDS, name);
}

/** A skill's description is written for a model, and can fill a page. */
export const MAX_SUMMARY_CHARACTERS = 120;

async function help(client: CommandClient): Promise<void> {
  const commands = listSlashCommands(client.ui, await listPromptFiles(client.link, client.target).all());
  const lines = commands.map(
    (command) => `- ${usageOf(command)}: ${oneLine(command.summary, MAX_SUMMARY_CHARACTERS)}`,
  );
  await client.say(lines.join('\n'));
}

async function continueWork(client: CommandClient): Promise<void> {
  await client.follow(await storedHandle(client).continue());
}

async function queue(client: CommandClient, text: string): Promise<void> {
  await client.send(text);
}

async function plan(client: CommandClient, text: string): Promise<void> {
  const planning = text !== '' || !client.target.selection?.planning;
  await client.target.configure({ planning });
  if (text !== '') return client.send(text);
  await client.say(
    planning ? 'Plan mode: the agent only looks, until you approve its plan.' : 'Plan mode is off.',
  );
}

/** The change that `pause`, `resume` or `clear` stands for. */
export function goalChangeNamed(word: string): GoalChange | undefined {
  if (word === 'clear') return { $case: 'text', text: '' };
  return word === 'pause' || word === 'resume' ? { $case: 'paused', paused: word === 'pause' } : undefined;
}

/** Only a word by itself is an action, so "clear the cache" and "set up CI" are goals. */
async function goal(client: CommandClient, typed: string): Promise<void> {
  const word = typed.toLowerCase();
  if (word === 'set') throw invalid('Usage: /goal TEXT');
  const current = client.target.session?.goal;
  const named = goalChangeNamed(word);
  if (word === '' || word === 'status' || (named && !current)) return client.say(goalText(current));
  const handle = await client.target.ensureStored();
  await client.say(goalText((await handle.changeGoal(named ?? { $case: 'text', text: typed })).goal));
}

async function jobs(client: CommandClient, typed: string): Promise<void> {
  const [, jobId] = /^stop\s+(\S+)$/.exec(typed.toLowerCase()) ?? [];
  if (typed !== '' && !jobId) throw invalid('Write one of: /jobs · /jobs stop JOB · /jobs stop all');
  if (!client.target.session) return client.say(NO_JOBS);
  const handle = storedHandle(client);
  const one = jobId === 'all' ? undefined : jobId;
  if (jobId) return client.say(stoppedJobsText(await handle.stopJobs(one), one));
  const lines = (await handle.jobs()).map((job) => `- ${jobText(job, new Date())}`);
  await client.say(lines.join('\n') || NO_JOBS);
}

async function compact(client: CommandClient, focus: string): Promise<void> {
  if (!client.target.session?.leafId) return client.say('There is nothing to compact yet.');
  await client.follow(await storedHandle(client).compact({ focus }));
}

async function diff(client: CommandClient, typed: string): Promise<void> {
  await (client.ui.diff ? client.ui.diff(typed) : sayDiff(client, typed));
}

async function review(client: CommandClient, focus: string): Promise<void> {
  await (client.ui.review ? client.ui.review(focus) : sayReview(client, focus));
}

/** `ui.attempts` is given the id of an attempt that was just started, or nothing to show this session's. */
function attempts(client: CommandClient, typed: string): Promise<void> {
  return runAttempts(client, typed, client.ui.attempts);
}

export const SESSION_USAGE = '/session rename [TITLE] · /session reload · /session delete';

/**
 * `ui.session` is given `rename` to ask for a title, `delete` to confirm and delete, and nothing to show the
 * session.
 */
async function session(client: CommandClient, argument: string): Promise<void> {
  const [, word = '', title = ''] = /^(\S*)\s*(.*)$/s.exec(argument) ?? [];
  const action = word.toLowerCase() || 'show';
  const { id } = storedSession(client.target);
  if (action === 'rename' && title)
    return client.say(`Its title is "${(await storedHandle(client).rename(title)).title}".`);
  if (title || !['show', 'rename', 'reload', 'delete'].includes(action))
    throw invalid(`Write one of: /session · ${SESSION_USAGE}`);
  if (action === 'reload') return reload(client);
  if (client.ui.session) return client.ui.session(action === 'show' ? '' : action);
  if (action === 'rename') throw invalid('Usage: /session rename TITLE');
  if (action === 'delete')
    throw invalid(`This client can't ask you to confirm. Run: coppice session delete ${id}`);
  await client.say(sessionText(storedSession(client.target)));
}

async function reload(client: CommandClient): Promise<void> {
  const before = storedSession(client.target);
  await client.say(reloadText(before, await storedHandle(client).reload()));
}

/** A reload replaces the session's own approval mode with the profile's, which may ask less. */
export function reloadText(before: Session, { approvalMode }: Session): string {
  const text = "The session has the profile's settings and the project's instructions afresh.";
  return approvalMode === before.approvalMode ? text : `${text} ${approvalText(approvalMode)}`;
}

const FULL_MODEL_NAME = /^[^/\s]+\/\S+$/;
const MAX_NAMED_MATCHES = 10;

/** Takes a model's name as it is, even if the catalogue lacks it. Other words are searched for, in `ui.model` if the client has it. */
async function model(client: CommandClient, typed: string): Promise<void> {
  const { link, target, ui } = client;
  if (typed === '') return client.say(`This session uses ${modelText(target.selection)}.`);
  const { model: words } = splitEffort(typed);
  const found = await findModels(link, { profile: target.profile, words });
  if (modelNamed(found, words) || FULL_MODEL_NAME.test(words)) {
    try {
      return await switchToModel(client, typed, found);
    } catch (error) {
      // What stands before the slash is no provider, as in `meta-llama/llama`, so these are words to search for.
      if (found.length === 0 || !hasProblem(error, ProblemCode.MODEL_UNKNOWN)) throw error;
    }
  }
  if (ui.model) return ui.model(typed);
  if (found.length === 0) throw invalid("No model's name has all of these words.");
  const names = found.slice(0, MAX_NAMED_MATCHES).map(({ name }) => name);
  await client.say(
    `Name one of these with /model: ${names.join(', ')}${found.length > names.length ? ', …' : '.'}`,
  );
}

/** `found` is what a search for the name gave, if the caller has made one. */
export async function switchToModel(
  client: CommandClient,
  name: string,
  found?: readonly ModelChoice[],
): Promise<void> {
  const { link, target } = client;
  const { model, effort } = splitEffort(name);
  const listed = modelNamed(
    found ?? (await findModels(link, { profile: target.profile, words: model })),
    model,
  );
  if (listed && !listed.ready) throw new CoppiceError(ProblemCode.MODEL_AUTH, listed.problem);
  // Only a stored session's model is checked, and a mistake shouldn't wait for the first prompt.
  if (!listed) await target.ensureStored({ model });
  await target.configure({ model: listed?.name ?? model, ...(effort && { effort }) });
  await client.say(`This session uses ${name}.`);
}

export const EFFORT_NAMES: readonly string[] = ['default', ...EFFORTS];

async function effort(client: CommandClient, typed: string): Promise<void> {
  const name = typed.toLowerCase() || client.target.selection?.effort || 'default';
  if (!EFFORT_NAMES.includes(name)) throw invalid(`The effort is one of: ${EFFORT_NAMES.join(', ')}.`);
  if (typed) await client.target.configure({ effort: name === 'default' ? '' : name });
  await client.say(`The effort is ${name === 'default' ? "the model's default" : name}.`);
}

async function tools(client: CommandClient, typed: string): Promise<void> {
  const { link, target } = client;
  if (typed === '') return client.say(`This session's tools: ${toolsText(target.selection?.tools)}.`);
  const toolChoice = parseToolChoice(typed);
  if (!toolChoice) throw invalid(TOOL_CHOICE_ADVICE);
  // A mistake shouldn't wait for the first prompt, which is when a new session's settings are checked.
  if (!target.session) await listProfileTools(link, target.profile, toolChoice);
  await switchToTools(client, toolChoice);
}

export async function switchToTools(client: CommandClient, toolChoice: ToolChoice): Promise<void> {
  await client.target.configure({ toolChoice });
  await client.say(`This session's tools: ${toolsText(chosenTools(toolChoice))}.`);
}

export const APPROVAL_NOTES: Readonly<Record<string, string>> = {
  ask: 'Edits and commands ask.',
  'ask-command': 'Commands ask, and so do paths outside the directory.',
  sandbox: 'Commands run in a sandbox. Leaving it asks, and so does each new domain.',
  auto: 'Nothing asks.',
};

async function approval(client: CommandClient, typed: string): Promise<void> {
  const approvalMode = typed
    ? enumValue(ApprovalMode, typed.toLowerCase())
    : storedSession(client.target).approvalMode;
  if (!approvalMode) throw invalid(`The approval mode is one of: ${enumNames(ApprovalMode).join(', ')}.`);
  if (typed) await client.target.configure({ approvalMode });
  await client.say(approvalText(approvalMode));
}

function approvalText(mode: ApprovalMode): string {
  const name = enumName(ApprovalMode, mode);
  return `This session's approval mode is ${name}. ${APPROVAL_NOTES[name]}`;
}
