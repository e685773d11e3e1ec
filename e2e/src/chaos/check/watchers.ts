import { isDeepStrictEqual } from 'node:util';
import type { Event } from '@coppice/protocol';
import type { SessionHistory } from '../history';
import type { Finding } from './finding';

/** Every watcher sees every event once and in order, and sees what one that comes later does. */
export function* checkWatchers({ watchers, stored }: SessionHistory): Iterable<Finding> {
  yield* checkOrder('the last reading', stored);
  const storedByCursor = new Map(stored.map((event) => [event.cursor, event]));
  const lastCursor = stored.at(-1)?.cursor ?? 0;

  for (const [index, { seen, error }] of watchers.entries()) {
    const name = `watcher ${index}`;
    const events = seen.map(({ event }) => event);
    yield* checkOrder(name, events);
    const reached = events.at(-1)?.cursor ?? 0;
    if (reached < lastCursor)
      yield ['watch gap', `${name} stopped at event ${reached} of ${lastCursor}: ${error ?? 'no more came'}`];
    const odd = events.find((event) => !isDeepStrictEqual(event, storedByCursor.get(event.cursor)));
    if (odd) yield ['watchers disagree', `${name} and the last reading differ on event ${odd.cursor}`];
  }
}

function* checkOrder(name: string, events: readonly Event[]): Iterable<Finding> {
  let previous = 0;
  for (const { cursor } of events) {
    if (cursor !== previous + 1)
      yield [
        cursor > previous ? 'watch gap' : 'watch repeat',
        `${name} got event ${cursor} after ${previous}`,
      ];
    previous = Math.max(previous, cursor);
  }
}
