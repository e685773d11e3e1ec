import { SessionHandle } from '@coppice/client';
import { describeError, type ProblemCode, RunState } from '@coppice/protocol';
import { isTurn, restsAt } from '@coppice/thread';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { changedRun } from '../session/current-session';
import type { Composer } from './composer';

/** Asks for a prediction after each finished turn, and withdraws it when the session or the user moves on. */
export class Predictions {
  readonly #tui: TuiContext;
  readonly #composer: Composer;
  readonly #knownProblems: ProblemCode[] = [];
  #asked: { leafId: number; request: AbortController } | undefined;

  constructor(tui: TuiContext, composer: Composer) {
    this.#tui = tui;
    this.#composer = composer;
    tui.current.subscribe((change) => {
      const { session } = tui.current;
      if (change.kind === 'switched' || (session && this.#asked && !restsAt(session, this.#asked.leafId)))
        this.dismiss();
      const run = changedRun(change);
      if (run?.state === RunState.COMPLETED && isTurn(run) && composer.isEmpty) void this.#ask();
    });
  }

  dismiss(): void {
    this.#asked?.request.abort();
    this.#asked = undefined;
    this.#composer.prediction = '';
  }

  async #ask(): Promise<void> {
    const { link, current, notice, redraw } = this.#tui;
    const { session } = current;
    if (!session || session.pendingInputs > 0) return;
    this.dismiss();
    const { request } = (this.#asked = { leafId: session.leafId, request: new AbortController() });

    try {
      const { signal } = request;
      const { prediction, leafId } = await new SessionHandle(link, session.id).predict(
        { knownProblems: this.#knownProblems },
        signal,
      );
      if (prediction?.problem) {
        this.#knownProblems.push(prediction.problem.code);
        notice(styled('yellow', prediction.problem.message));
      }
      if (!signal.aborted && leafId === session.leafId) this.#composer.prediction = prediction?.text ?? '';
      redraw();
    } catch (error) {
      if (!request.signal.aborted) notice(styled('dim', `No prediction: ${describeError(error)}`));
    }
  }
}
