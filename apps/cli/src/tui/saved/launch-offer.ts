import type { Session } from '@coppice/protocol';
import type { TuiContext } from '../context';
import { onEnter, pick } from '../picker/picker';
import { forkAction, type PickedSession, pickSession } from './session-picker';
import { sessionRow } from './session-row';

export const OFFERED_SESSIONS = 4;

type Offer = Session | 'new' | 'more';

const NAMES = { new: 'New session', more: 'Search all…' };

/** The first key that isn't the list's own closes it, and goes to the composer. */
export async function offerSessions(
  tui: TuiContext,
  recent: readonly Session[],
): Promise<PickedSession | undefined> {
  let wantsMore = false;
  const picked = await pick<Offer, PickedSession>(tui, {
    title: () => 'Saved work in this directory',
    read: () => [{ items: ['new', ...recent, 'more'], hasMore: false }],
    keyOf: (offer) => (typeof offer === 'string' ? offer : offer.id),
    row: (offer) => (typeof offer === 'string' ? { text: NAMES[offer] } : sessionRow(offer)),
    actions: [
      onEnter('open', (offer, { close }) => {
        wantsMore = offer === 'more';
        close(typeof offer === 'string' ? undefined : { session: offer, forks: false });
      }),
      forkAction((offer) => (typeof offer === 'string' ? undefined : offer)),
    ],
    otherKeyHint: 'just type to begin',
    onOtherKey: (data, { close }) => close(undefined, data),
  });
  return wantsMore ? pickSession(tui) : picked;
}
