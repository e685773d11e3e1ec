import type { TuiContext } from '../context';
import { keyName } from '../keys/bindings';
import { hintLines, ruleLine } from './frame';

/** Shows that something is under way, and lets the user cancel it. False if they did. */
export async function whileWaiting(
  tui: TuiContext,
  title: string,
  work: (cancelled: AbortSignal) => Promise<void>,
): Promise<boolean> {
  const { theme, keys } = tui;
  const cancel = new AbortController();
  const working = work(cancel.signal);
  await tui.dialog<undefined>((close) => {
    void Promise.allSettled([working]).then(() => close(undefined));
    return {
      invalidate: () => undefined,
      handleInput: (data) => keys.matches(data, 'tui.select.cancel') && cancel.abort(),
      render: (width) => [
        ruleLine(theme, width, title),
        ...hintLines(theme, width, [`${keyName(keys, 'tui.select.cancel')} cancel`]),
      ],
    };
  });
  try {
    await working;
    return true;
  } catch (error) {
    if (cancel.signal.aborted) return false;
    throw error;
  }
}
