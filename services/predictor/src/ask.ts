import type { ReplyIo } from '@coppice/models';
import { Prediction, PredictionOutcome, ProblemCode, StopReason } from '@coppice/protocol';
import { tracedModelCall } from '@coppice/runtime';
import { replyText } from '@coppice/thread';
import type { Inquiry, Predictor, Subject } from './predictor';
import { readSuggestion, unusable } from './suggestion';

/** Any later, and the user has typed the message. For the same reason a failure isn't retried. */
export const TIME_LIMIT_MS = 30_000;
const SMALLEST_WINDOW = 1000;

export async function ask(
  { blobs }: Predictor,
  { session, signal }: Subject,
  inquiry: Inquiry,
): Promise<Prediction> {
  const { model } = inquiry;
  const io: ReplyIo = {
    signal,
    stallTimeoutMs: TIME_LIMIT_MS,
    onText: () => undefined,
    onReasoning: () => undefined,
    async *readBlob(sha256) {
      for await (const { chunk } of blobs.getBlob({ sessionId: session.id, sha256 }, { signal })) yield chunk;
    },
  };
  for (let window = model.contextWindow; ; window /= 2) {
    const { message, problem } = await tracedModelCall(model.id, () =>
      model.reply(inquiry.requestWithin(window), io),
    );
    // The model's window is smaller than the config or the catalogue says.
    if (problem?.code === ProblemCode.MODEL_CONTEXT_OVERFLOW && window / 2 >= SMALLEST_WINDOW) continue;
    if (problem) return Prediction.create({ outcome: PredictionOutcome.UNAVAILABLE, problem });

    const verdict =
      message.stopReason === StopReason.STOPPED
        ? unusable(`${model.id} took over ${TIME_LIMIT_MS / 1000} s to predict.`, ProblemCode.MODEL_STALLED)
        : readSuggestion(replyText(message));
    return Prediction.create({ ...verdict, model: model.id, usage: message.usage });
  }
}
