import { APPROVAL_NOTES, readSandboxProblem } from '@coppice/client';
import { ApprovalMode, enumName } from '@coppice/protocol';
import { MODES_STRICT_TO_LOOSE } from '@coppice/thread';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import type { Outbox } from '../input/outbox';
import { modesInUse } from '../settings/session-settings';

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
  #hasSaidWhyNoSandbox = false;
  /** Set at the key press, which the outbox may not have come to yet. */
  #isUnsettled = false;
  #pending: ApprovalMode | undefined;
  #settleTimer: NodeJS.Timeout | undefined;
  #hintTimer: NodeJS.Timeout | undefined;

  constructor(tui: TuiContext, outbox: Outbox) {
    this.#tui = tui;
    this.#outbox = outbox;
  }

  next(): void {
    this.#isUnsettled = true;
    clearTimeout(this.#settleTimer);
    // Through the outbox, so that a prompt that is sent next has the new mode.
    this.#outbox.request(async () => {
      const mode = await this.#after(this.#pending ?? (await modesInUse(this.#tui)).approvalMode);
      if (this.#tui.current.isBusy) this.#setLater(mode);
      else await this.#set(mode);
      return undefined;
    });
  }

  /** Sets the mode that was chosen during a turn. */
  settle(): void {
    if (!this.#isUnsettled) return;
    this.#isUnsettled = false;
    this.#outbox.request(async () => {
      clearTimeout(this.#settleTimer);
      if (this.#pending) await this.#set(this.#pending);
      return undefined;
    });
  }

  /** Passes over the sandbox where it doesn't work. */
  async #after(mode: ApprovalMode): Promise<ApprovalMode> {
    const next = MODES_STRICT_TO_LOOSE[MODES_STRICT_TO_LOOSE.indexOf(mode) + 1] ?? ApprovalMode.ASK;
    const problem =
      next === ApprovalMode.SANDBOX && (await readSandboxProblem(this.#tui.link, this.#tui.current));
    if (!problem) return next;
    if (!this.#hasSaidWhyNoSandbox) this.#tui.notice(styled('yellow', problem));
    this.#hasSaidWhyNoSandbox = true;
    return this.#after(next);
  }

  #setLater(mode: ApprovalMode): void {
    this.#pending = mode;
    this.#show(mode);
    clearTimeout(this.#settleTimer);
    this.#settleTimer = setTimeout(() => this.settle(), SETTLE_MS);
  }

  async #set(approvalMode: ApprovalMode): Promise<void> {
    this.#pending = undefined;
    this.hint = '';
    await this.#tui.current.configure({ approvalMode });
    this.#show(approvalMode);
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
