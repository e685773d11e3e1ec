import { randomUUID } from 'node:crypto';
import { waitingInputs } from '@coppice/client';
import { type CancelInputRequest, type Input, Queue, QueueMode, required } from '@coppice/protocol';
import { choice } from './arguments';
import type { Connection } from './connection';
import type { InputRef, SessionQueue } from './surface';

export function createQueue(connection: Connection, sessionId: string): SessionQueue {
  const target = ({ id, revision = 0 }: InputRef): CancelInputRequest => ({
    sessionId,
    submissionId: id,
    revision,
  });
  const changed = ({ input }: { input?: Input }): Input => required(input, 'the input');

  /** A large answer leaves the later messages out. */
  const withMessage = async (input: Input): Promise<Input> => {
    if (input.message) return input;
    const { status } = await connection.call(({ inputs }) =>
      inputs.getInput({ sessionId, submissionId: input.id }),
    );
    return status?.input ?? input;
  };

  return {
    async *list() {
      yield* waitingInputs(connection.link, sessionId);
    },
    peek: () => connection.call(({ inputs }) => inputs.peekQueue({ sessionId })),
    steer: (input) => connection.callOnce(({ inputs }) => inputs.steerInput(target(input))).then(changed),
    cancel: (input) => connection.callOnce(({ inputs }) => inputs.cancelInput(target(input))).then(changed),

    async update(input, text, { removeAttachments = [] } = {}) {
      const request = { ...target(input), text, removeAttachments: [...removeAttachments] };
      return changed(await connection.callOnce(({ inputs }) => inputs.updateInput(request)));
    },

    async clear(queue) {
      const request = { sessionId, queue: choice('queue', Queue, queue), requestId: randomUUID() };
      const cleared = await connection.call(({ inputs }) => inputs.clearQueue(request));
      return Promise.all(cleared.inputs.map(withMessage));
    },

    async setModes({ steering, followUp }) {
      const modes = {
        steering: choice('steering', QueueMode, steering),
        followUp: choice('followUp', QueueMode, followUp),
      };
      const now = await connection.call(({ inputs }) => inputs.setQueueModes({ sessionId, modes }));
      return required(now.modes, 'the modes');
    },
  };
}
