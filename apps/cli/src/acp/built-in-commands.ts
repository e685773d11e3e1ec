import { randomUUID } from 'node:crypto';
import type { AvailableCommand } from '@agentclientprotocol/sdk';
import { type GatewayLink, statusOfRun } from '@coppice/client';
import { type InputStatus, required, type Run, type Session } from '@coppice/protocol';
import { parseSlashCommand } from '@coppice/thread';
import { goalChangeNamed, goalText } from '../goal';
import { parseTools } from '../program/flags';
import { toolsText } from '../render/settings';

/** Work to follow as a prompt's is, or words that end the turn. */
type CommandResult = InputStatus | string;

interface BuiltInCommand extends AvailableCommand {
  readonly run: (link: GatewayLink, session: Session, typed: string) => Promise<CommandResult>;
}

/** What an editor has no control of its own for. */
const COMMANDS: readonly BuiltInCommand[] = [
  {
    name: 'compact',
    description: 'Summarize the older context now',
    input: { hint: '[focus]' },
    run: compact,
  },
  { name: 'continue', description: 'Release what is held, or go on after a stop or a failure', run: goOn },
  {
    name: 'goal',
    description: 'Show or set the goal',
    input: { hint: '[text | pause | resume | clear]' },
    run: goal,
  },
  {
    name: 'tools',
    description: "Show or choose the session's tools",
    input: { hint: '[names | all | none]' },
    run: tools,
  },
  { name: 'reload', description: 'Read the settings, instructions and MCP servers afresh', run: reload },
];

/** A built-in command wins its name, as it does in the terminal. */
export function withBuiltIn(found: readonly AvailableCommand[]): AvailableCommand[] {
  return [
    ...COMMANDS.map(({ name, description, input }) => ({ name, description, input })),
    ...found.filter(({ name }) => !commandNamed(name)),
  ];
}

/** Undefined if the text names none. */
export async function runBuiltIn(
  link: GatewayLink,
  session: Session,
  text: string,
): Promise<CommandResult | undefined> {
  const slash = parseSlashCommand(text);
  return slash && commandNamed(slash.name)?.run(link, session, slash.typed);
}

function commandNamed(typed: string): BuiltInCommand | undefined {
  return COMMANDS.find(({ name }) => name === typed.toLowerCase());
}

async function compact(link: GatewayLink, { id, leafId }: Session, focus: string): Promise<CommandResult> {
  if (leafId === 0) return 'There is nothing to compact yet.';
  const request = { sessionId: id, runId: randomUUID(), focus, environment: link.environment };
  return statusOf(await link.call(({ runs }) => runs.compactSession(request)));
}

async function goOn(link: GatewayLink, { id }: Session): Promise<CommandResult> {
  const request = { sessionId: id, runId: randomUUID(), environment: link.environment };
  return statusOf(await link.call(({ runs }) => runs.continueSession(request)));
}

async function goal(link: GatewayLink, session: Session, typed: string): Promise<string> {
  const word = typed.toLowerCase();
  const named = goalChangeNamed(word);
  if (word === '' || word === 'status' || (named && !session.goal)) return goalText(session.goal);
  const change = named ?? { $case: 'text', text: typed };
  const changed = await link.call(({ sessions }) => sessions.changeGoal({ sessionId: session.id, change }));
  return goalText(changed.session?.goal);
}

async function tools(link: GatewayLink, { id, selection }: Session, typed: string): Promise<string> {
  if (typed === '') return `Tools: ${toolsText(selection)}`;
  const request = {
    sessionId: id,
    settings: { toolChoice: parseTools(typed) },
    environment: link.environment,
  };
  const { session } = await link.call(({ sessions }) => sessions.configureSession(request));
  return `Tools: ${toolsText(session?.selection)}`;
}

async function reload(link: GatewayLink, { id: sessionId }: Session): Promise<string> {
  await link.call(({ sessions }) => sessions.reloadSession({ sessionId }));
  return "The session has the profile's settings and the project's instructions afresh.";
}

function statusOf({ run, session }: { run: Run | undefined; session: Session | undefined }): InputStatus {
  return statusOfRun(required(run, 'run'), required(session, 'session'));
}
