import { setTimeout as sleep } from 'node:timers/promises';
import { openQuestion, type SessionHandle, type WatchItem, withAnswer } from '@coppice/client';
import { type InputStatus, Outcome, type Question } from '@coppice/protocol';
import type { Cli } from '../cli';
import { canPrompt, REPEAT_MS } from '../screen/prompt';
import { styled } from '../screen/screen';
import { ask, sendAnswer } from './ask';
import type { TurnView } from './view';

export interface WaitEnd {
  readonly status: InputStatus;
  /** Why the wait ended before the input had an outcome: the signal's reason, or a failure. */
  readonly cutShortBy?: unknown;
}

const LEFT_UNANSWERED = Symbol('left unanswered');

/** Shows an input's run until it has an outcome. On a terminal, a question is asked and the wait goes on. */
export async function waitForTurn(
  cli: Cli,
  handle: SessionHandle,
  start: InputStatus,
  view: TurnView,
  stop: AbortSignal,
): Promise<WaitEnd> {
  const ending = new AbortController();
  const signal = AbortSignal.any([stop, ending.signal]);
  const asker = createAsker(cli, handle, ending);
  let status = start;
  const isOver = (): boolean => {
    const open = openQuestion(status);
    // In this order, since `canPrompt` has Node open stdin.
    const question = open && canPrompt() ? open : undefined;
    if (question) asker.ask(question, status.run === undefined);
    return !question && status.outcome !== Outcome.UNSPECIFIED;
  };
  try {
    if (!isOver()) {
      for await (const progress of handle.follow(start, { signal })) {
        status = progress.status;
        if (answersQuestion(progress.item) || !openQuestion(status))
          asker.dismiss(closingReason(progress.item));
        view.show(progress);
        if (isOver()) break;
      }
    }
    return { status: await withAnswer(handle.link, status, signal) };
  } catch (error) {
    const cause: unknown = signal.aborted ? signal.reason : error;
    return cause === LEFT_UNANSWERED ? { status } : { status, cutShortBy: cause };
  } finally {
    asker.dismiss();
  }
}

interface Asker {
  /** Asks in the background, once for each question, while the session is still watched. */
  ask(question: Question, isOfEarlierRun: boolean): void;
  /** Takes an open prompt away, and says why. */
  dismiss(reason?: string): void;
}

function createAsker({ screen }: Cli, handle: SessionHandle, ending: AbortController): Asker {
  let askedId: string | undefined;
  let prompt: AbortController | undefined;
  let answeredAtMs = -Infinity;
  const askAndSend = async (question: Question): Promise<void> => {
    const { signal } = (prompt = new AbortController());
    // An answer that is typed twice then comes before this question, and is dropped.
    await sleep(Math.max(0, answeredAtMs + REPEAT_MS - performance.now()));
    const answer = await ask(screen, question, signal);
    if (signal.aborted) return;
    answeredAtMs = performance.now();
    prompt = undefined;
    if (!answer) return ending.abort(LEFT_UNANSWERED);

    await sendAnswer(screen, handle, question, answer);
  };
  return {
    ask(question, isOfEarlierRun) {
      if (question.id === askedId) return;
      askedId = question.id;
      if (isOfEarlierRun) screen.note(styled('dim', 'Your message waits behind a run that needs an answer.'));
      askAndSend(question).catch((error: unknown) => ending.abort(error));
    },
    dismiss(reason) {
      if (!prompt) return;
      prompt.abort();
      prompt = undefined;
      if (reason) screen.note(styled('yellow', reason));
    },
  };
}

function answersQuestion(item: WatchItem): boolean {
  const change = item.$case === 'event' ? item.event.change : undefined;
  return change?.$case === 'entry' && change.entry.body?.kind?.$case === 'answeredQuestion';
}

function closingReason(item: WatchItem): string {
  return answersQuestion(item) ? 'Another client answered first.' : 'The question is no longer open.';
}
