import { randomUUID } from 'node:crypto';
import { waitingInputs } from '@coppice/client';
import { CoppiceError, hasProblem, type Input, ProblemCode, required } from '@coppice/protocol';
import type { Report } from '../../../cli';
import { UsageError } from '../../../failure';
import { inputJson } from '../../../json/messages';
import { readText } from '../../../read-input';
import { plural } from '../../../render/words';
import { returnedLines, withMessages } from '../../../returned-inputs';
import type { QueueRequest } from './action';

export async function clear({ link, session, flags }: QueueRequest): Promise<Report> {
  const request = { sessionId: session.id, queue: flags.queue, requestId: randomUUID() };
  const response = await link.call(({ inputs }) => inputs.clearQueue(request));
  const cleared = await withMessages(link, response.inputs);
  return {
    json: { inputs: cleared.map(inputJson) },
    lines: returnedLines(cleared),
    notes: [`Took ${plural(cleared.length, 'message')} out.`],
  };
}

export async function steer(request: QueueRequest): Promise<Report> {
  const target = targetOf(request, await findInput(request));
  const { input } = await request.link.client.inputs.steerInput(target);
  return changed(input, 'It now steers the running turn.');
}

export async function update(request: QueueRequest): Promise<Report> {
  const text = await readText(request.args.slice(1));
  const waiting = await findInput(request);
  const removeAttachments = (request.flags.removeAttachment ?? []).map((name) =>
    attachmentHash(waiting, name),
  );
  const change = { ...targetOf(request, waiting), text, removeAttachments };
  return changed((await request.link.client.inputs.updateInput(change)).input, 'Changed.');
}

export async function cancel(request: QueueRequest): Promise<Report> {
  const target = targetOf(request, await findInput(request));
  const { input } = await request.link.client.inputs.cancelInput(target);
  return { ...changed(input, 'Took it out.'), lines: returnedLines([required(input, 'input')]) };
}

function targetOf(
  { flags }: QueueRequest,
  input: Input,
): { sessionId: string; submissionId: string; revision?: number } {
  return { sessionId: input.sessionId, submissionId: input.id, revision: flags.revision };
}

function changed(input: Input | undefined, note: string): Report {
  return { json: { input: inputJson(required(input, 'input')) }, notes: [note] };
}

/** The input with that submission id, or else the one waiting input whose id begins so. */
async function findInput({ link, session, args: [id = ''] }: QueueRequest): Promise<Input> {
  try {
    const { status } = await link.call(({ inputs }) =>
      inputs.getInput({ sessionId: session.id, submissionId: id }),
    );
    return required(status?.input, 'input');
  } catch (error) {
    if (!hasProblem(error, ProblemCode.NOT_FOUND)) throw error;
  }
  const matches: Input[] = [];
  for await (const input of waitingInputs(link, session.id)) if (input.id.startsWith(id)) matches.push(input);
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
