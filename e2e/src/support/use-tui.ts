import { afterEach } from 'vitest';
import { TuiDriver, type TuiOptions } from './tui';
import type { World } from './world';

/** Opens the terminal UI in an empty directory, and closes it after the test. */
export function useTui(world: World): (words?: string, options?: TuiOptions) => Promise<TuiDriver> {
  const open: TuiDriver[] = [];
  afterEach(() => Promise.all(open.splice(0).map((tui) => tui.close())));
  return async (words, options) => {
    const tui = new TuiDriver(world.cluster, words, { cwd: world.newDirectory(), ...options });
    open.push(tui);
    await tui.ready();
    return tui;
  };
}
