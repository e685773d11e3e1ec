import { randomUUID } from 'node:crypto';
import { ProblemCode, Queue, QueueMode, SessionStatus } from '@coppice/protocol';
import { applyEvent } from '@coppice/thread';
import { describe, expect, test } from 'vitest';
import fc from 'fast-check';
import { newSession, PROCEED, useStore } from '../../test/test-store';

/** The queues as the manual tells them, with nothing of the store in it. */
class PlainQueues {
  waiting = [];
  delivered = [];
  held = false;
  busy = false;
  stopping = false;
  modes = { [Queue.STEERING]: QueueMode.ONE_AT_A_TIME, [Queue.FOLLOW_UP]: QueueMode.ONE_AT_A_TIME };

  deliver(queue) {
    const eligible = this.waiting.filter((input) => input.queue === queue);
    const taken = this.modes[queue] === QueueMode.ALL ? eligible : eligible.slice(0, 1);
    this.remove(taken);
    this.delivered.push(...taken.map(({ text }) => text));
    return taken.length > 0;
  }

  remove(inputs) {
    this.waiting = this.waiting.filter((input) => !inputs.includes(input));
    this.held &&= this.waiting.length > 0;
  }

  hold() {
    this.held = this.waiting.length > 0;
  }

  startIfOwed() {
    if (!this.busy && !this.held && this.waiting.length > 0) this.busy = this.deliver(this.waiting[0].queue);
  }

  endRun() {
    this.busy = this.stopping = false;
    this.startIfOwed();
  }

  get listed() {
    return [Queue.STEERING, Queue.FOLLOW_UP].flatMap((queue) =>
      this.waiting.filter((input) => input.queue === queue),
    );
  }
}

const queue = fc.constantFrom(Queue.STEERING, Queue.FOLLOW_UP);
const mode = fc.constantFrom(QueueMode.ALL, QueueMode.ONE_AT_A_TIME);
const action = fc.oneof(
  { weight: 6, arbitrary: fc.record({ do: fc.constant('submit'), queue }) },
  { weight: 4, arbitrary: fc.record({ do: fc.constantFrom('edit', 'steer', 'cancel'), recency: fc.nat(3) }) },
  { weight: 3, arbitrary: fc.record({ do: fc.constantFrom('useTool', 'answer') }) },
  {
    weight: 3,
    arbitrary: fc.record({ do: fc.constantFrom('clear', 'abort', 'returnAndAbort', 'continue', 'fail') }),
  },
  { weight: 1, arbitrary: fc.record({ do: fc.constant('setModes'), steering: mode, followUp: mode }) },
);

describe('the queues', () => {
  const store = useStore();

  async function play(actions) {
    const session = await newSession(store);
    const { sessionId } = session;
    const start = await session.read();
    const model = new PlainQueues();
    const submitted = [];
    let execution;

    async function changeInput({ recency }, call, inModel) {
      const input = submitted.at(-1 - recency);
      if (!input) return;
      const attempt = call({ sessionId, submissionId: input.id }, input);
      if (!model.waiting.includes(input))
        return expect(attempt).rejects.toMatchObject({ code: ProblemCode.CONFLICT });
      await attempt;
      inModel(input);
    }

    /** A runner's next commit, which is also what settles a stop. */
    async function asRunner(work) {
      if (!model.busy) return;
      if (!model.stopping) return work();
      await execution.commit([], PROCEED);
      model.endRun();
    }

    async function abort(returnInputs) {
      if (!model.busy) return;
      const { returnedInputs } = await session.abort({ returnInputs, requestId: randomUUID() });
      expect(returnedInputs.map(({ message }) => message.text)).toEqual(
        returnInputs ? model.listed.map(({ text }) => text) : [],
      );
      if (returnInputs) model.remove(model.waiting);
      if (!model.stopping) model.hold();
      model.stopping = true;
    }

    const steps = {
      async submit({ queue }) {
        const input = { id: `input ${submitted.length}`, text: `input ${submitted.length}`, queue };
        await session.send(input.text, { queue });
        submitted.push(input);
        model.waiting.push(input);
        model.held = false;
        model.startIfOwed();
      },
      edit: (step) =>
        changeInput(
          step,
          (request, { text }) => store.inputs.updateInput({ ...request, text: `${text}!` }),
          (input) => (input.text += '!'),
        ),
      steer: (step) =>
        changeInput(
          step,
          (request) => store.inputs.steerInput(request),
          (input) => (input.queue = Queue.STEERING),
        ),
      cancel: (step) =>
        changeInput(
          step,
          (request) => store.inputs.cancelInput(request),
          (input) => model.remove([input]),
        ),
      async clear() {
        const { inputs } = await store.inputs.clearQueue({ sessionId, requestId: randomUUID() });
        expect(inputs.map(({ message }) => message.text)).toEqual(model.listed.map(({ text }) => text));
        model.remove(model.waiting);
      },
      abort: () => abort(false),
      returnAndAbort: () => abort(true),
      async continue() {
        if (!model.held) return;
        await store.runs.continueSession({ sessionId, runId: randomUUID() });
        model.held = false;
        model.startIfOwed();
      },
      async setModes({ steering, followUp }) {
        await store.inputs.setQueueModes({ sessionId, modes: { steering, followUp } });
        model.modes = { [Queue.STEERING]: steering, [Queue.FOLLOW_UP]: followUp };
      },
      useTool: () =>
        asRunner(async () => {
          await execution.call('a');
          await execution.result('a');
          model.deliver(Queue.STEERING);
        }),
      answer: () =>
        asRunner(async () => {
          await execution.answer('done');
          if (!model.deliver(Queue.STEERING)) model.endRun();
        }),
      fail: () =>
        asRunner(async () => {
          await execution.fail('broken');
          model.hold();
          model.endRun();
        }),
    };

    for (const step of actions) {
      await steps[step.do](step);
      const { activeRun } = await session.read();
      if (activeRun && activeRun.id !== execution?.lease.runId) {
        execution = await session.claim();
        if (model.modes[Queue.STEERING] === QueueMode.ALL) model.deliver(Queue.STEERING);
      }
      const { status, queuesHeld, pendingInputs } = await session.read();
      expect({
        busy: status === SessionStatus.RUNNING,
        queuesHeld,
        pendingInputs,
        waiting: await session.waiting(),
      }).toEqual({
        busy: model.busy,
        queuesHeld: model.held,
        pendingInputs: model.waiting.length,
        waiting: model.listed.map(({ text }) => text),
      });
    }

    expect((await session.thread()).filter((line) => line.startsWith('user: '))).toEqual(
      model.delivered.map((text) => `user: ${text}`),
    );
    // A client that saw only the events knows all that the store does.
    const { batch } = await store.gateway.readEvents({ sessionId });
    const end = await session.read();
    expect({ ...batch.events.reduce(applyEvent, start), updatedAt: end.updatedAt }).toEqual(end);
  }

  test('agree with a plain model under random submits, edits, steers, clears and aborts', async () => {
    const actions = fc.array(action, { minLength: 15, maxLength: 40, size: 'max' });
    await fc.assert(fc.asyncProperty(actions, play), {
      seed: 20_261_225,
      numRuns: 40,
    });
  });
});
