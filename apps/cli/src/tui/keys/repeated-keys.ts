import { isKeyRepeat } from '@earendil-works/pi-tui';
import { REPEAT_MS } from '../../screen/prompt';

/** Detects a repeated Enter that would reach another component than the first one did. */
export class EnterRepeats {
  #last: { readonly data: string; readonly atMs: number; readonly receiver: object } | undefined;

  isStray(data: string, receiver: object, nowMs = performance.now()): boolean {
    const last = this.#last;
    const repeats = last && (isKeyRepeat(data) || (data === last.data && nowMs - last.atMs < REPEAT_MS));
    this.#last = repeats ? { ...last, atMs: nowMs } : { data, atMs: nowMs, receiver };
    return this.#last.receiver !== receiver;
  }

  /** Another key came between. */
  forget(): void {
    this.#last = undefined;
  }
}

/**
 * Detects two quick presses of a key that has another use too. If one press of a burst was put to that use, the rest
 * were only for emphasis, however many follow.
 */
export class DoublePress {
  #lastAtMs = -Infinity;
  #isArmed = false;

  /** Whether this press is the second. `isFree` says that it has nothing else to do. */
  press(isFree: boolean, nowMs = performance.now()): boolean {
    const isFirst = nowMs - this.#lastAtMs >= REPEAT_MS;
    const isSecond = !isFirst && this.#isArmed && isFree;
    this.#isArmed = isFirst && isFree;
    this.#lastAtMs = nowMs;
    return isSecond;
  }

  /** Another key came between. */
  forget(): void {
    this.#lastAtMs = -Infinity;
  }
}
