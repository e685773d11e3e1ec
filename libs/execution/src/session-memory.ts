import { Entry, Equipment, type SessionServiceDefinition } from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { contextStartOf } from '@coppice/thread';
import { LRUCache } from 'lru-cache';
import type { Client } from 'nice-grpc';

const MAX_BYTES = 128 * 1024 * 1024;
/** Many times any model's window. Only an import with no compaction in it has a larger context. */
const MAX_CONTEXT_BYTES = 64 * 1024 * 1024;
/** After its last commit. A session that has been idle longer costs one read of its context. */
const KEEP_MS = 120_000;
/** Roughly what an entry costs in memory beyond its text. */
const ENTRY_OVERHEAD_BYTES = 500;

/** What a worker keeps of a session between runs, so that the next one reads only what is new. */
export interface KnownSession {
  readonly context: readonly Entry[];
  readonly contextBytes: number;
  readonly instructions: string;
  readonly equipment: Equipment;
  /** 0 until the store has the instructions. */
  readonly instructionsRevision: number;
}

export type SessionMemory = LRUCache<string, KnownSession>;

export const UNKNOWN_SESSION: KnownSession = {
  context: [],
  contextBytes: 0,
  instructions: '',
  equipment: Equipment.create(),
  instructionsRevision: 0,
};

export function createSessionMemory(): SessionMemory {
  return new LRUCache({
    maxSize: MAX_BYTES,
    ttl: KEEP_MS,
    ttlAutopurge: true,
    sizeCalculation: ({ contextBytes, instructions, equipment }) =>
      equipment.mcpTools.reduce(
        (sum, tool) => sum + tool.description.length + tool.parameters.length,
        contextBytes + instructions.length + ENTRY_OVERHEAD_BYTES,
      ),
  });
}

export function leafIdOf(known: KnownSession): number {
  return known.context.at(-1)?.id ?? 0;
}

export function withEntries(known: KnownSession, entries: readonly Entry[]): KnownSession {
  const context = known.context.concat(entries);
  const startId = contextStartOf(entries);
  if (startId === 0)
    return bounded({ ...known, context, contextBytes: known.contextBytes + bytesOf(entries) });
  const kept = context.filter(({ id }) => id >= startId);
  return bounded({ ...known, context: kept, contextBytes: bytesOf(kept) });
}

/** For work that holds no run. */
export async function readWholeContext(
  sessions: Pick<Client<typeof SessionServiceDefinition>, 'getContext'>,
  sessionId: string,
  signal: AbortSignal,
): Promise<readonly Entry[]> {
  let known = UNKNOWN_SESSION;
  let cursor = '';
  do {
    const request = { sessionId, cursor, limit: 1000 };
    const page = await retryWhileUnavailable(() => sessions.getContext(request, { signal }), signal);
    known = withEntries(known, page.entries);
    cursor = page.nextCursor;
  } while (cursor);
  return known.context;
}

/** Drops what no model reads, and then the oldest entries. The next summary omits those, but `recall` finds them. */
function bounded(known: KnownSession): KnownSession {
  if (known.contextBytes <= MAX_CONTEXT_BYTES) return known;
  let context = withoutScriptData(known.context);
  let contextBytes = bytesOf(context);
  const drop = (mayDrop: (kind?: string) => boolean): void => {
    context = context.filter((entry) => {
      const isDropped =
        contextBytes > MAX_CONTEXT_BYTES && entry.id !== leafIdOf(known) && mayDrop(entry.body?.kind?.$case);
      if (isDropped) contextBytes -= bytesOf([entry]);
      return !isDropped;
    });
  };
  drop((kind) => kind === 'foreignRecord');
  drop((kind) => kind !== 'compaction');
  return { ...known, context, contextBytes };
}

/** The results of finished scripts' calls take no tokens, so they never cause a compaction that would clear them. */
function withoutScriptData(context: readonly Entry[]): Entry[] {
  const latestReply = context.findLastIndex(({ body }) => body?.kind?.$case === 'assistantMessage');
  return context.map((entry, index) => {
    const kind = entry.body?.kind;
    if (index > latestReply || kind?.$case !== 'toolResult' || !kind.toolResult.scriptId) return entry;
    return { ...entry, body: { kind: { ...kind, toolResult: { ...kind.toolResult, text: '', diff: '' } } } };
  });
}

function bytesOf(entries: readonly Entry[]): number {
  return entries.reduce((sum, entry) => sum + Entry.encode(entry).finish().length + ENTRY_OVERHEAD_BYTES, 0);
}
