// What a pruning does to the context. It stores only where it ends, and these rules say what is pruned before that.
import { type Entry, type ReplyPart, type ToolCall, type ToolResult, ToolStatus } from '@coppice/protocol';
import { callInput } from './request/call-input';
import { toolKindOf } from './tool-kinds';
import { plural } from './words';

const BULKY_CHARACTERS = 1000;
/** About twice a pointer. */
const REPEATED_CHARACTERS = 200;
/** They hold the user's words, or another agent's conclusions, which the work goes by. */
const KEPT_TOOLS: readonly string[] = ['ask_user', 'task', 'todo'];
/** The model follows these, and wouldn't know when to look again. */
const INSTRUCTION_FILE = /(^|\/)(SKILL|AGENTS|CLAUDE)(\.local)?\.md$/i;

/** So that an entry is rewritten, and measured, once and not for each request. */
const pointerByEntry = new WeakMap<Entry, Entry>();

/** The entries as their latest pruning leaves them. Nothing that comes after a pruning changes what it does. */
export function withPointers(entries: readonly Entry[]): readonly Entry[] {
  const end = entries.findLastIndex(({ body }) => body?.kind?.$case === 'pruning');
  const pruning = entries[end]?.body?.kind;
  if (pruning?.$case !== 'pruning') return entries;
  const repeated = repeatedResults(entries.slice(0, end));
  let prunedCalls: string[] = [];
  return entries.map((entry) => {
    const kind = entry.body?.kind;
    if (entry.id >= pruning.pruning.firstKeptId) return entry;
    if (kind?.$case === 'assistantMessage') {
      const { parts } = kind.assistantMessage;
      prunedCalls = parts.flatMap((part) => bulkyWriteOf(part)?.id ?? []);
      if (prunedCalls.length === 0) return entry;
      return rewritten(entry, () => ({
        ...kind,
        assistantMessage: { ...kind.assistantMessage, parts: prunedParts(entry.id, parts) },
      }));
    }
    if (kind?.$case !== 'toolResult' || kind.toolResult.scriptId) return entry;
    const result = kind.toolResult;
    const isPruned = isPrunable(result) && (isBulky(result) || repeated.has(entry));
    const isCallPruned = prunedCalls.includes(result.callId);
    if (!isPruned && !isCallPruned) return entry;
    // `shownPart` and `fileChanges` tell `seenFiles` what the model knows of a file, so they go with the text.
    const toolResult = {
      ...result,
      ...(isPruned && { text: pointerText(entry.id, result), images: [], shownPart: undefined }),
      ...(isCallPruned && { fileChanges: [] }),
    };
    const pruned = { ...kind, toolResult };
    return isBulky(result) ? rewritten(entry, () => pruned) : { ...entry, body: { kind: pruned } };
  });
}

function rewritten(entry: Entry, kindOf: () => NonNullable<Entry['body']>['kind']): Entry {
  const pointer = pointerByEntry.get(entry) ?? { ...entry, body: { kind: kindOf() } };
  pointerByEntry.set(entry, pointer);
  return pointer;
}

function isBulky({ text, images }: ToolResult): boolean {
  return text.length >= BULKY_CHARACTERS || images.length > 0;
}

function isPrunable({ toolName, status, shownPart }: ToolResult): boolean {
  const ran = status === ToolStatus.OK || status === ToolStatus.ERROR || status === ToolStatus.STOPPED;
  return ran && !KEPT_TOOLS.includes(toolName) && !INSTRUCTION_FILE.test(shownPart?.path ?? '');
}

/** Of those that aren't bulky, each that a later result says again. */
function repeatedResults(entries: readonly Entry[]): Set<Entry> {
  const repeated = new Set<Entry>();
  const laterTexts = new Set<string>();
  for (const entry of entries.toReversed()) {
    const kind = entry.body?.kind;
    if (kind?.$case !== 'toolResult' || kind.toolResult.scriptId || isBulky(kind.toolResult)) continue;
    const { text } = kind.toolResult;
    if (laterTexts.has(text)) repeated.add(entry);
    else if (text.length >= REPEATED_CHARACTERS) laterTexts.add(text);
  }
  return repeated;
}

function pointerText(id: number, { toolName, text, images }: ToolResult): string {
  const size = [plural(text.length, 'character'), images.length > 0 && plural(images.length, 'image')];
  // What `recall` gave is a copy, which it doesn't find again.
  const remedy = toolName === 'recall' ? 'Call it again for them.' : `recall opens entry ${id}.`;
  return `[Pruned to save room: ${size.filter(Boolean).join(' and ')}. ${remedy}]`;
}

function bulkyWriteOf({ part }: ReplyPart): ToolCall | undefined {
  const call = part?.$case === 'toolCall' ? part.toolCall : undefined;
  const isBulkyWrite = call && toolKindOf(call.name) === 'edit' && call.arguments.length >= BULKY_CHARACTERS;
  return isBulkyWrite ? call : undefined;
}

/** Providers check reasoning against what followed it, so it goes, with every signature. */
function prunedParts(id: number, parts: readonly ReplyPart[]): ReplyPart[] {
  return parts
    .filter(({ part }) => part?.$case !== 'reasoning')
    .map((each) => {
      const call = bulkyWriteOf(each);
      const part = call ? ({ $case: 'toolCall', toolCall: prunedCall(id, call) } as const) : each.part;
      return { ...each, part, providerState: new Uint8Array() };
    });
}

/** The pointer has a key of its own, so a model that copies the form gets an error, and writes no pointer to a file. */
function prunedCall(id: number, call: ToolCall): ToolCall {
  const { path } = callInput(call.arguments);
  const pointer = {
    ...(typeof path === 'string' && path.length < BULKY_CHARACTERS / 2 && { path }),
    prunedArguments: `Pruned to save room after the call was made. recall opens entry ${id}.`,
  };
  return { ...call, arguments: JSON.stringify(pointer) };
}
