import {
  type CancelInputRequest,
  CoppiceError,
  type Input,
  InputState,
  ProblemCode,
  Queue,
  required,
  type SteerInputRequest,
  type UpdateInputRequest,
} from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../store';
import { clearInputs } from './clear';
import { putInput, readInput } from './rows';

export function steerInput(store: Store, request: SteerInputRequest): Promise<Input> {
  return changeWaitingInput(store, request, (change, input) =>
    input.queue === Queue.STEERING ? input : putInput(change, { ...input, queue: Queue.STEERING }),
  );
}

export function updateInput(store: Store, request: UpdateInputRequest): Promise<Input> {
  return changeWaitingInput(store, request, (change, input) => {
    const attachments = required(input.message, 'message').attachments.filter(
      ({ blob }) => !request.removeAttachments.includes(blob?.sha256 ?? ''),
    );
    if (request.text.trim() === '' && attachments.length === 0) {
      throw new CoppiceError(
        ProblemCode.INVALID_ARGUMENT,
        'That would leave the input empty. Cancel it instead.',
      );
    }
    return putInput(change, input, { message: { text: request.text, attachments } });
  });
}

export function cancelInput(store: Store, request: CancelInputRequest): Promise<Input> {
  return changeWaitingInput(store, request, (change, input) =>
    required(clearInputs(change, [input])[0], 'the input'),
  );
}

function changeWaitingInput(
  store: Store,
  { sessionId, submissionId, revision }: CancelInputRequest,
  edit: (change: SessionChange, input: Input) => Input,
): Promise<Input> {
  return changeSession(store, sessionId, async (change) => {
    const input = await readInput(store.sql, sessionId, submissionId);
    if (input.state === InputState.DELIVERED) throw conflict('That input has already gone to the model.');
    if (input.state === InputState.CLEARED) throw conflict('That input has already been cleared.');
    if (revision !== 0 && revision !== input.revision) {
      throw conflict(
        `That input has changed: it is at revision ${input.revision}, not ${revision}. List the queue again.`,
      );
    }
    return edit(change, input);
  });
}

function conflict(message: string): CoppiceError {
  return new CoppiceError(ProblemCode.CONFLICT, message);
}
