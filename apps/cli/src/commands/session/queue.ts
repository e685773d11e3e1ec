import type { InputRef, SessionHandle } from '@coppice/client';
import {
  CoppiceError,
  enumName,
  hasProblem,
  type Input,
  ProblemCode,
  Queue,
  type QueueMode,
  required,
  type Session,
} from '@coppice/protocol';
import { oneLine, shownPerson } from '@coppice/thread';
import type { Cli, Report } from '../../cli';
import { UsageError } from '../../failure';
import { openSession } from '../../gateway';
import { inputJson } from '../../json/messages';
import { queueModesJson } from '../../json/sessions';
import { readText } from '../../read-input';
import { compactTable, fields } from '../../render/table';
import { commandLine, plural } from '../../render/words';
import { returnedLines } from '../../returned-inputs';

interface QueueFlags {
  readonly queue?: Queue;
  readonly revision?: number;
  readonly removeAttachment?: string[];
  readonly steering?: QueueMode;
  readonly followUp?: QueueMode;
}

interface QueueRequest {
  readonly handle: SessionHandle;
  readonly session: Session;
  readonly args: string[];
  readonly flags: QueueFlags;
  readonly cli: Cli;
}

type QueueAction = (request: QueueRequest) => Promise<Report>;

interface ActionSpec {
  readonly act: QueueAction;
  /** What follows the action. TEXT takes any number of words. */
  readonly args: readonly string[];
  readonly flags: readonly (keyof QueueFlags)[];
}

const ACTIONS = new Map<string, ActionSpec>([
  ['list', { act: list, args: [], flags: [] }],
  ['peek', { act: peek, args: [], flags: [] }],
  ['clear', { act: clear, args: [], flags: ['queue'] }],
  ['steer', { act: steer, args: ['INPUT'], flags: ['revision'] }],
  ['update', { act: update, args: ['INPUT', 'TEXT'], flags: ['revision', 'removeAttachment'] }],
  ['cancel', { act: cancel, args: ['INPUT'], flags: ['revision'] }],
  ['modes', { act: modes, args: [], flags: ['steering', 'followUp'] }],
]);

export async function run(
  cli: Cli,
  [id, name = 'list', ...args]: string[],
  flags: QueueFlags,
): Promise<Report> {
  const action = ACTIONS.get(name);
  if (!action)
    throw new UsageError(`A queue has no action '${name}'. Use ${[...ACTIONS.keys()].join(', ')}.`);
  const fits = action.args.includes('TEXT')
    ? args.length >= action.args.length
    : args.length === action.args.length;
  if (!fits || args[0] === '')
    throw new UsageError(`Use: coppice session queue ID ${[name, ...action.args].join(' ')}`);
  // `clear --steering all` must not clear both queues.
  const stray = [...ACTIONS.values()]
    .flatMap((other) => other.flags)
    .find((flag) => flags[flag] !== undefined && !action.flags.includes(flag));
  if (stray) {
    throw new UsageError(
      `'${name}' doesn't take --${stray.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`)}.`,
    );
  }
  const { handle, session } = await openSession(cli, id);
  const report = await action.act({ cli, handle, session, args, flags });
  return {
    json: { sessionId: session.id, ...report.json },
    lines: report.lines,
    notes: cli.format === 'text' ? report.notes : [],
  };
}

async function list({ cli, handle, session }: QueueRequest): Promise<Report> {
  const inputs = await handle.queue.list().all();
  return {
    json: {
      inputs: inputs.map(inputJson),
      held: session.queuesHeld,
      modes: queueModesJson(session.queueModes),
    },
    ...textOf(cli, session, inputs, session.queuesHeld),
  };
}

async function peek({ cli, handle, session }: QueueRequest): Promise<Report> {
  const { nextSteering, nextFollowUp, steeringCount, followUpCount, held } = await handle.queue.peek();
  const heads = [nextSteering, nextFollowUp].filter((input) => input !== undefined);
  return {
    json: {
      steering: { count: steeringCount, next: nextSteering ? inputJson(nextSteering) : null },
      followUp: { count: followUpCount, next: nextFollowUp ? inputJson(nextFollowUp) : null },
      held,
    },
    ...textOf(cli, session, heads, held),
  };
}

async function modes({ handle, session, flags }: QueueRequest): Promise<Report> {
  const { steering, followUp } = flags;
  const isChange = steering !== undefined || followUp !== undefined;
  const now = queueModesJson(
    isChange ? await handle.queue.setModes({ steering, followUp }) : session.queueModes,
  );
  return { json: { modes: now }, lines: fields({ Steering: now.steering, 'Follow-up': now.followUp }) };
}

function textOf(
  cli: Cli,
  session: Session,
  inputs: readonly Input[],
  held: boolean,
): Pick<Report, 'lines' | 'notes'> {
  if (inputs.length === 0) return { notes: ['No messages are waiting.'] };
  const rows = inputs.map(({ id, queue, revision, author, message }) => {
    const attached = message?.attachments.length
      ? ` [${plural(message.attachments.length, 'attachment')}]`
      : '';
    return [
      oneLine(id, 200),
      enumName(Queue, queue),
      `${revision}`,
      shownPerson(author, session),
      oneLine(message?.text ?? '', 60) + attached,
    ];
  });
  const release = commandLine(cli, 'session', 'continue', session.id);
  return {
    lines: compactTable(['INPUT', 'QUEUE', 'REVISION', 'PERSON', 'TEXT'], rows),
    notes: held ? [`The queues are held. To go on: ${release}`] : [],
  };
}

async function clear({ handle, flags }: QueueRequest): Promise<Report> {
  const cleared = await handle.queue.clear(flags.queue);
  return {
    json: { inputs: cleared.map(inputJson) },
    lines: returnedLines(cleared),
    notes: [`Took ${plural(cleared.length, 'message')} out.`],
  };
}

async function steer(request: QueueRequest): Promise<Report> {
  const target = targetOf(request, await findInput(request));
  const input = await request.handle.queue.steer(target);
  return changed(input, 'It now steers the running turn.');
}

async function update(request: QueueRequest): Promise<Report> {
  const text = await readText(request.args.slice(1), request.cli.stdin);
  const waiting = await findInput(request);
  const removeAttachments = (request.flags.removeAttachment ?? []).map((name) =>
    attachmentHash(waiting, name),
  );
  const input = await request.handle.queue.update(targetOf(request, waiting), { text, removeAttachments });
  return changed(input, 'Changed.');
}

async function cancel(request: QueueRequest): Promise<Report> {
  const target = targetOf(request, await findInput(request));
  const input = await request.handle.queue.cancel(target);
  return { ...changed(input, 'Took it out.'), lines: returnedLines([input]) };
}

function targetOf({ flags }: QueueRequest, { id }: Input): InputRef {
  return { id, revision: flags.revision };
}

function changed(input: Input, note: string): Report {
  return { json: { input: inputJson(input) }, notes: [note] };
}

/** The input with that submission id, or else the one waiting input whose id begins so. */
async function findInput({ handle, args: [id = ''] }: QueueRequest): Promise<Input> {
  try {
    return required((await handle.status({ id })).input, 'input');
  } catch (error) {
    if (!hasProblem(error, ProblemCode.NOT_FOUND)) throw error;
  }
  const matches = (await handle.queue.list().all()).filter((input) => input.id.startsWith(id));
  const [first, second] = matches;
  if (!first)
    throw new CoppiceError(ProblemCode.NOT_FOUND, `No waiting message has an id that begins with ${id}.`);
  if (!second) return first;
  const message = `${id} begins the ids of ${matches.length} waiting messages, such as ${first.id} and ${second.id}.`;
  throw new CoppiceError(ProblemCode.AMBIGUOUS, message);
}

function attachmentHash({ message }: Input, nameOrHash: string): string {
  const match = message?.attachments.find(
    ({ name, blob }) => name === nameOrHash || blob?.sha256 === nameOrHash,
  );
  if (!match?.blob) throw new UsageError(`The message has no attachment named ${nameOrHash}.`);
  return match.blob.sha256;
}
