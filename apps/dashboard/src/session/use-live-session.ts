import { LiveSession, type SessionView } from '@coppice/client/browser';
import { useEffect, useState } from 'react';
import { link } from '../gateway/link';

export const PAGE_ENTRIES = 50;
/** Text streams in far more pieces than are worth drawing. */
const DELTA_PAUSE_MS = 50;

export function useLiveSession(sessionId: string): { view?: SessionView; error?: unknown } {
  const [state, setState] = useState<{ view?: SessionView; error?: unknown }>({});
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let hasLeft = false;
    let live: LiveSession | undefined;
    const show = (): void => {
      clearTimeout(timer);
      timer = undefined;
      setState({ view: live?.view });
    };
    async function follow(): Promise<void> {
      live = await LiveSession.open(link, sessionId, PAGE_ENTRIES);
      if (hasLeft) return live.close();
      live.subscribe((_view, event) => (event ? show() : (timer ??= setTimeout(show, DELTA_PAUSE_MS))));
      show();
      await live.ended;
    }
    follow().catch((error: unknown) => setState({ error }));
    return () => {
      hasLeft = true;
      clearTimeout(timer);
      live?.close();
    };
  }, [sessionId]);
  return state;
}
