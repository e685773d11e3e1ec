import { enumName, ToolStatus } from '@coppice/protocol';
import { callsIn, countOf, entriesIn, runsIn, type SessionHistory } from '../history';
import type { Finding } from './finding';

/** A call is on record before it runs, runs at most once, and has one result, which is true to what it did. */
export function* checkCalls({ stored, effects }: SessionHistory): Iterable<Finding> {
  const calls = callsIn(stored).map(({ id }) => id);
  const results = entriesIn(stored).flatMap((kind) => (kind.$case === 'toolResult' ? kind.toolResult : []));
  const answered = results.map(({ callId }) => callId);
  const started = new Set(runsIn(stored).map(({ runningCallId }) => runningCallId));

  for (const id of new Set([...calls, ...answered])) {
    const [asked, given] = [countOf(calls, id), countOf(answered, id)];
    if (asked !== 1 || given !== 1)
      yield ['call without one result', `${id} is in ${asked} replies, and has ${given} results`];
  }
  for (const id of new Set(effects)) {
    if (countOf(effects, id) > 1) yield ['side effect twice', `${id} ran ${countOf(effects, id)} times`];
    if (!started.has(id)) yield ['side effect unrecorded', `${id} ran, and its start was never stored`];
  }
  for (const { callId, status } of results.filter(({ toolName }) => toolName !== 'task')) {
    const hasRun = effects.includes(callId);
    if (status === (hasRun ? ToolStatus.NOT_RUN : ToolStatus.OK)) {
      const truth = hasRun ? 'ran' : 'never ran';
      yield ['result untrue', `${callId} ${truth}, and its result is ${enumName(ToolStatus, status)}`];
    }
  }
}
