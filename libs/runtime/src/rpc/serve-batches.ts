import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  type BatchedCall,
  type BatchedReply,
  BatchStoreServiceDefinition,
  CALLER_HEADER,
  type CallBatchResponse,
  CoppiceError,
  ProblemCode,
  required,
  toProblem,
} from '@coppice/protocol';
import { type CallContext, Metadata } from 'nice-grpc';
import type { Logger } from '../logger';
import { withTraceparent } from '../tracing/spans';
import { bind, type Binding } from './connection';
import { handleSingle } from './handling';
import { encodeAs, handlerOf, methodsOf } from './methods';

/** Replies share a message only while they are small, so that it is never too large where none of them is. */
const MAX_SHARED_BYTES = 256 * 1024;

type Answer = (call: BatchedCall, context: CallContext) => Promise<Uint8Array>;

/** Offers the unary methods of `bindings` in batches too. Each call is traced, and fails, as if it had come alone. */
export function bindBatches(bindings: readonly Binding[], log: Logger): Binding {
  const answers = new Map(bindings.flatMap((binding) => answersOf(binding, log)));

  async function outcomeOf(call: BatchedCall, context: CallContext): Promise<BatchedReply['outcome']> {
    try {
      const answer = answers.get(call.path);
      if (!answer) throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, `${call.path} is no unary method.`);
      return { $case: 'response', response: await answer(call, context) };
    } catch (error) {
      return { $case: 'problem', problem: toProblem(error) };
    }
  }

  return bind(BatchStoreServiceDefinition, {
    callBatch: ({ calls }, context) => asTheyEnd(calls.map((call) => outcomeOf(call, context))),
  });
}

function answersOf(binding: Binding, log: Logger): [string, Answer][] {
  const unary = methodsOf(binding.definition).filter((each) => !each.requestStream && !each.responseStream);
  return unary.map((method) => {
    const handle = handleSingle(method, handlerOf(binding, method), log);
    const answer: Answer = async ({ request, caller, traceparent }, context) => {
      const decoded = required(method.requestType, "the request's type").decode(request);
      const metadata = Metadata(caller && { [CALLER_HEADER]: caller });
      const response = await withTraceparent(traceparent, () => handle(decoded, { ...context, metadata }));
      return encodeAs(method.responseType, response);
    };
    return [method.path, answer];
  });
}

async function* asTheyEnd(outcomes: Promise<BatchedReply['outcome']>[]): AsyncGenerator<CallBatchResponse> {
  const ready: BatchedReply[] = [];
  let wake = (): void => undefined;
  for (const [index, ending] of outcomes.entries()) {
    void ending.then((outcome) => {
      ready.push({ index, outcome });
      wake();
    });
  }
  for (let left = outcomes.length; left > 0;) {
    if (ready.length === 0) await new Promise<void>((resolve) => (wake = resolve));
    await nextTurn();
    const replies = ready.splice(0, countThatShare(ready));
    left -= replies.length;
    yield { replies };
  }
}

function countThatShare(replies: readonly BatchedReply[]): number {
  let bytes = 0;
  const over = replies.findIndex(
    ({ outcome }) =>
      (bytes += outcome?.$case === 'response' ? outcome.response.length : 0) > MAX_SHARED_BYTES,
  );
  return over === -1 ? replies.length : Math.max(over, 1);
}
