import type { Channel, Delta } from '@coppice/protocol';

const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** Names a draft among all of a session's. */
export function draftKey(delta: Delta): string {
  return `${delta.executionId}/${delta.draftId}`;
}

/** Cuts from each delta what was passed on before, since a new watch sends its draft from the start. */
export function createUnseenTextFilter(): (delta: Delta) => Delta | undefined {
  let draft = '';
  const seenBytes = new Map<Channel, number>();
  return (delta) => {
    if (draftKey(delta) !== draft) seenBytes.clear();
    draft = draftKey(delta);
    const offset = seenBytes.get(delta.channel) ?? 0;
    const bytes = encoder.encode(delta.text);
    const end = delta.offset + bytes.length;
    if (end <= offset) return undefined;
    seenBytes.set(delta.channel, end);
    if (delta.offset >= offset) return delta;
    return { ...delta, offset, text: decoder.decode(bytes.subarray(offset - delta.offset)) };
  };
}
