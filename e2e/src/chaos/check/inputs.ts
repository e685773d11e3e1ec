import { InputState } from '@coppice/protocol';
import { countOf, entriesIn, type SessionHistory } from '../history';
import type { Finding } from './finding';

/** An acknowledged input ends exactly once: delivered, or cleared by its user. An unknown one ends at most once. */
export function* checkInputs({ operations, stored }: SessionHistory): Iterable<Finding> {
  const sent = operations.flatMap(({ inputId }) => inputId ?? []);
  const returned = operations.flatMap((operation) => operation.returned ?? []);
  const delivered = entriesIn(stored).flatMap((kind) =>
    kind.$case === 'userMessage' ? kind.userMessage.text : [],
  );
  const cleared = stored.flatMap(({ change }) =>
    change?.$case === 'input' && change.input.state === InputState.CLEARED ? change.input.id : [],
  );
  const mayHaveClearedUnseen = operations.some(
    ({ kind, outcome }) => outcome === 'unknown' && (kind === 'clear' || kind === 'abort-and-return'),
  );

  for (const id of new Set([...sent, ...delivered, ...cleared, ...returned])) {
    const deliveries = countOf(delivered, id);
    const clearings = Math.max(countOf(cleared, id), countOf(returned, id));
    const isAcknowledged = operations.some(
      ({ inputId, outcome }) => inputId === id && outcome === 'acknowledged',
    );
    if (!sent.includes(id)) yield ['input invented', `${id} was never sent`];
    if (deliveries + clearings > 1)
      yield ['input doubled', `${id} was delivered ${deliveries} times, and cleared ${clearings} times`];
    if (isAcknowledged && deliveries === 0 && !cleared.includes(id))
      yield ['input lost', `${id} was acknowledged, and neither delivered nor cleared`];
    if (cleared.includes(id) && !returned.includes(id) && !mayHaveClearedUnseen)
      yield ['input lost', `${id} was cleared, and not returned to its user`];
  }
}

/** Each request of the workload is valid, so a fault may delay its answer but never make it a refusal. */
export function* checkRequests({ operations }: SessionHistory): Iterable<Finding> {
  for (const { kind, outcome, error } of operations)
    if (outcome === 'refused') yield ['request refused', `${kind}: ${error}`];
}
