import type {
  AssistantMessage,
  Attachment,
  Entry,
  EntryBody,
  Replacement,
  ToolResult,
} from '@coppice/protocol';
import { withPointers } from './pointers';

export const LEFT_OUT_NOTE = '[The user left this result out of the context.]';

/** The first entry of a path that its latest compaction keeps, or 0 with no compaction. */
export function contextStartOf(path: readonly Entry[]): number {
  const latest = path.findLast(isCompaction);
  const kind = latest?.body?.kind;
  return latest && kind?.$case === 'compaction' ? kind.compaction.firstKeptId || latest.id : 0;
}

/** What the model is to see of a path: the latest summary first, then what that kept, as exclusions and pruning leave it. */
export function liveEntries(path: readonly Entry[]): Entry[] {
  return unprunedEntries(withPointers(path));
}

/** The same entries, with what a pruning turned into pointers still whole. */
export function unprunedEntries(path: readonly Entry[]): Entry[] {
  const startId = contextStartOf(path);
  const summary = path.findLast(isCompaction);
  const kept = path.filter((entry) => entry.id >= startId && !isCompaction(entry));
  return withoutExcluded(withReplacements(summary ? [summary, ...kept] : kept));
}

export function latestReplyIn(path: readonly Entry[]): AssistantMessage | undefined {
  const kind = path.findLast(({ body }) => body?.kind?.$case === 'assistantMessage')?.body?.kind;
  return kind?.$case === 'assistantMessage' ? kind.assistantMessage : undefined;
}

export function excludedIds(path: readonly Entry[]): Set<number> {
  const ids = new Set<number>();
  for (const { body } of path) {
    if (body?.kind?.$case !== 'exclusion') continue;
    const { targetId, excluded } = body.kind.exclusion;
    if (excluded) ids.add(targetId);
    else ids.delete(targetId);
  }
  return ids;
}

/** By the id of the message that each is for. */
export function replacementsOf(path: readonly Entry[]): Map<number, Replacement> {
  const replacements = new Map<number, Replacement>();
  for (const { body } of path) {
    if (body?.kind?.$case !== 'exclusion') continue;
    const { targetId, replacement } = body.kind.exclusion;
    if (replacement) replacements.set(targetId, replacement);
  }
  return replacements;
}

function withReplacements(entries: readonly Entry[]): Entry[] {
  const replacements = replacementsOf(entries);
  return entries.map((entry) => {
    const replacement = replacements.get(entry.id);
    return replacement
      ? { ...entry, body: { ...entry.body, kind: replaced(entry.body?.kind, replacement) } }
      : entry;
  });
}

function replaced(kind: EntryBody['kind'], { parts, attachments }: Replacement): EntryBody['kind'] {
  const text = parts.flatMap(({ part }) => (part?.$case === 'text' ? part.text : [])).join('\n');
  if (kind?.$case === 'userMessage')
    return { ...kind, userMessage: { ...kind.userMessage, text, attachments } };
  if (kind?.$case === 'note') return { ...kind, note: { ...kind.note, text, attachments } };
  if (kind?.$case === 'assistantMessage')
    return { ...kind, assistantMessage: { ...kind.assistantMessage, parts } };
  if (kind?.$case !== 'toolResult') return kind;
  return { ...kind, toolResult: withContent(kind.toolResult, text, attachments) };
}

function withContent(result: ToolResult, text: string, images: Attachment[]): ToolResult {
  return { ...result, text, images, diff: '', fullOutput: undefined, shownPart: undefined };
}

function isCompaction({ body }: Entry): boolean {
  return body?.kind?.$case === 'compaction';
}

function withoutExcluded(entries: readonly Entry[]): Entry[] {
  const excluded = excludedIds(entries);
  let isReplyExcluded = false;
  return entries.flatMap((entry): Entry | [] => {
    const kind = entry.body?.kind;
    if (kind?.$case === 'exclusion' || kind?.$case === 'pruning') return [];
    if (kind?.$case === 'assistantMessage') isReplyExcluded = excluded.has(entry.id);
    if (kind?.$case === 'toolResult' && isReplyExcluded) return [];
    if (!excluded.has(entry.id)) return entry;
    if (kind?.$case !== 'toolResult') return [];
    // Its call stays, and must have a result.
    return {
      ...entry,
      body: { kind: { ...kind, toolResult: withContent(kind.toolResult, LEFT_OUT_NOTE, []) } },
    };
  });
}
