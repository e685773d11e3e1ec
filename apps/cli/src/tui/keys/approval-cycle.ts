import { APPROVAL_NOTES } from '@coppice/client';
import { ApprovalMode, describeError, enumName, enumValue, hasProblem, ProblemCode } from '@coppice/protocol';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import type { Outbox } from '../input/outbox';
import { modesInUse } from '../settings/session-settings';

/** From the mode that asks most to the one that asks least. */
const ORDER = ['ask', 'ask-command', 'sandbox', 'auto'].flatMap(
  (name) => enumValue(ApprovalMode, name) ?? [],
);
const SETTLE_MS = 700;
const HINT_MS = 3000;

/**
 * Goes to the next approval mode at each press of a key. During a turn, a mode is set only once the presses have
 * stopped: otherwise the way to `ask`, which leads through `auto`, would run the call that waits for approval.
 */
export class ApprovalCycle {
  /** For the footer, for a moment after each press. */
  hint = '';
  readonly #tui: TuiContext;
  readonly #outbox: Outbox;
  readonly #refused = new Set<ApprovalMode>();
  #pending: ApprovalMode | undefined;
  #settleTimer: NodeJS.Timeout | undefined;
  #hintTimer: NodeJS.Timeout | undefined;

  constructor(tui: TuiContext, outbox: Outbox) {
    this.#tui = tui;
    this.#outbox = outbox;
  }

  next(): void {
    clearTimeout(this.#settleTimer);
    // Through the outbox, so that a prompt that is sent next has the new mode.
    this.#outbox.request(async () => {
      const from = this.#pending ?? (await modesInUse(this.#tui)).approvalMode;
      let mode = this.#after(from);
      this.#pending = undefined;
      if (this.#tui.current.isBusy) this.#setLater(mode);
      else while (mode !== from && !(await this.#trySet(mode))) mode = this.#after(mode);
      return undefined;
    });
  }

  /** Sets the mode that was chosen during a turn. If it is refused, the turn keeps its own, and gets no looser one. */
  settle(): void {
    if (this.#settleTimer === undefined) return;
    clearTimeout(this.#settleTimer);
    this.#settleTimer = undefined;
    this.#outbox.request(async () => {
      const mode = this.#pending;
      this.#pending = undefined;
      if (mode) await this.#trySet(mode);
      return undefined;
    });
  }

  #after(mode: ApprovalMode): ApprovalMode {
    const start = ORDER.findIndex((other) => other === mode) + 1;
    return [...ORDER.slice(start), ...ORDER].find((other) => !this.#refused.has(other)) ?? ApprovalMode.ASK;
  }

  #setLater(mode: ApprovalMode): void {
    this.#pending = mode;
    this.#show(mode);
    clearTimeout(this.#settleTimer);
    this.#settleTimer = setTimeout(() => this.settle(), SETTLE_MS);
  }

  /** False if the gateway can't offer the mode. It says why once, and the mode is passed over from then on. */
  async #trySet(approvalMode: ApprovalMode): Promise<boolean> {
    this.hint = '';
    try {
      await this.#tui.current.configure({ approvalMode });
    } catch (error) {
      const isRefused = hasProblem(error, ProblemCode.INVALID_ARGUMENT, ProblemCode.BAD_CONFIG);
      if (!isRefused || approvalMode === ApprovalMode.ASK) throw error;
      this.#refused.add(approvalMode);
      this.#tui.notice(styled('yellow', describeError(error)));
      return false;
    }
    this.#show(approvalMode);
    return true;
  }

  #show(mode: ApprovalMode): void {
    const name = enumName(ApprovalMode, mode);
    this.hint = `Approval mode: ${name}. ${APPROVAL_NOTES[name]}`;
    clearTimeout(this.#hintTimer);
    this.#hintTimer = setTimeout(() => {
      this.hint = '';
      this.#tui.redraw();
    }, HINT_MS).unref();
  }
}
