// Results and notes are written for the model, and often end in advice on what to call next. A person is shown the
// facts without it. That is decided here, on reading, so that it holds for what is already stored too. A test checks that
// the source still has each sentence that is listed.
import { type Note, type ToolResult, ToolStatus } from '@coppice/protocol';
import { type ToolKind, toolKindOf } from './tool-kinds';

/** Coppice's own remarks are shorter. A longer line is someone's output, and isn't searched. */
const MAX_REMARK_CHARACTERS = 4000;

/** Each is taken out, with the space before it. */
export const ADVICE: readonly (string | RegExp)[] = [
  "Don't look for a way around it.",
  /It would be denied again, so don't repeat it, .*left for the user to do\./,
  /Use your own judgement, and prefer .*what you chose, and why\./,
  'Check the current state before you repeat it.',
  'If the task needs this, call bash again with unsandboxed: true and a reason, which asks the user.',
  /To have them asked, run `curl .*from its next try\./,
  /(Continue|Go on) with offset=\d+( and column=\d+)?\./,
  /To see it, read path=blob:\w+ with offset=\d+\./,
  /For older ones, add before=\d+\./,
  /Narrow (it|the search), or raise limit\./,
  /Read it( again| from offset=\d+ to its end, [^,]*)?, and then write it; or use edit\./,
  'Read it in parts, with offset and limit.',
  'Read it, and copy text that occurs once.',
  'Read the file again, and copy the text exactly.',
  'Add surrounding lines to pick one, or set all: true to replace each.',
  'Leave out the line numbers that read puts before each line.',
  'To create or replace a whole file, use write.',
  'If it is text, use edit, or convert it with bash.',
  'For this change, use bash with iconv.',
  'Inspect or convert it with bash.',
  'Use bash.',
  'Use find to list what is in it.',
  'Use fewer wildcards.',
  'Use edit, on text that has no mask in it.',
  /If it did, read it again\. Otherwise refer to .*put it in\./,
  /Keep what marks it as one, .*make the change\./,
  'To search for plain text, set literal: true.',
  'To see one, name its path.',
  'Put the folder in path.',
  'Set directory to a folder that holds it.',
  'Options go in options.',
  'Never write it back.',
  'Try fewer, or others.',
  'Leave that out.',
  'Refer to the secret by its variable or its file, or leave it out.',
  /Leave it out, or use one of: .*/,
  'Stop one first.',
  'Do the rest yourself.',
  'Have the script return less.',
];

/** These speak to the model as "you", or of the reader as "the user". */
export const REWORDINGS: readonly (readonly [string | RegExp, string])[] = [
  [/Nothing was done; (read it|try) again\./, 'Nothing was done.'],
  [
    "you haven't read it, or that read has left your context",
    "the agent hasn't read it, or no longer has it in its context",
  ],
  ["The user's own proxy", 'Your proxy'],
  ['since you last saw it', 'since the agent last saw it'],
  ["You haven't seen all of", "The agent hasn't seen all of"],
  ["Its changes aren't in your directory.", "Its changes aren't in this session's directory."],
  ['The user can bring them here', 'Bring them here'],
  ['The user has a rule that denies', 'A rule denies'],
  [/^The user denied this call/, 'The call was denied'],
  [/The user has turned the tool (\S+) off\./, 'The tool $1 is turned off.'],
  ["The user's PreToolUse hook", 'A PreToolUse hook'],
  ["the user's PreToolUse hook", 'the PreToolUse hook'],
  ["needs the user's approval", 'needs approval'],
  ['The user can make it, or choose', 'Make it yourself, or choose'],
  ['only the user can allow it', 'only you can allow it'],
  ["A job can't ask the user.", "A job can't ask for approval."],
];

/** Their failures are Coppice's own words. That of a command, a script or an MCP tool may begin with anything. */
const EXPLAINING_KINDS: readonly ToolKind[] = ['read', 'inspect', 'search', 'recall', 'edit', 'fetch'];
const EXPLAINING_TOOLS: readonly string[] = ['task', 'ask_user'];
const JOB_STARTED = /^(Started \S+\.) Use the job tool to read its output or to stop it\.$/;

/** Only Coppice's remarks are changed: a line in square brackets, and the first line of a refusal or a failure. */
export function resultTextForUser(result: Pick<ToolResult, 'toolName' | 'status' | 'text'>): string {
  const { toolName, status, text } = result;
  const kind = toolKindOf(toolName);
  const isExplained =
    status === ToolStatus.OK
      ? toolName === 'ask_user' && text.startsWith('Nobody can answer, since')
      : status !== ToolStatus.ERROR || EXPLAINING_KINDS.includes(kind) || EXPLAINING_TOOLS.includes(toolName);
  if (kind === 'command' && JOB_STARTED.test(text)) return text.replace(JOB_STARTED, '$1');
  return text.replace(isExplained ? /^.*|(?<=\n)\[.*/g : /^\[.*/gm, withoutAdvice);
}

function withoutAdvice(remark: string): string {
  if (remark.length > MAX_REMARK_CHARACTERS) return remark;
  const facts = ADVICE.reduce<string>(without, remark);
  return REWORDINGS.reduce((text, [from, to]) => text.replace(from, to), facts);
}

function without(remark: string, advice: string | RegExp): string {
  const found = typeof advice === 'string' ? advice : advice.exec(remark)?.[0];
  return found ? remark.replace(` ${found}`, '') : remark;
}

/** By their source. These notes tell the model what to do, and the user only needs to know that it was told. */
const REMINDERS = new Map([
  ['loop', 'The agent keeps making the same calls, and is told to try another way.'],
  ['output limit', 'The agent is told to go on from where it was cut.'],
  ['empty reply', 'The reply was empty, so the agent is asked again.'],
]);

/** What stands for a reminder to the model. Undefined for any other note. */
export function reminderText({ source }: Pick<Note, 'source'>): string | undefined {
  return REMINDERS.get(source);
}
