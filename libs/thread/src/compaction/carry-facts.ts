import { ALL_FILES, fileChangesOf } from '../file-trails';
import {
  type CarriedFacts,
  type Checklist,
  type CheckResult,
  type Entry,
  type ToolCall,
  type ToolResult,
  ToolStatus,
} from '@coppice/protocol';
import { checklistOf, isOpenItem } from '../checklist';
import { oneLine } from '../one-line';
import { callInput } from '../request/call-input';
import { toolCallsOf } from '../session-events';
import type { CompactionBudget } from './budget';
import { type CarriedMessages, carryMessages } from './carry-messages';
import { isCheck, statusOfCheck } from './checks';
import { CHARACTERS_A_TOKEN } from './context-size';

const MAX_CHECKS = 10;
const CHECK_OUTPUT_CHARACTERS = 300;
const MIN_ITEM_CHARACTERS = 30;
const ITEM_MARK_BYTES = '- [x] \n'.length;

/** Takes the facts from entries, earlier summaries among them, and keeps those that fit. */
export function carryFacts(
  entries: readonly Entry[],
  { factsTokens, userMessagesTokens }: Pick<CompactionBudget, 'factsTokens' | 'userMessagesTokens'>,
): CarriedFacts {
  const facts = new FactCollector();
  for (const entry of entries) facts.add(entry);
  return {
    ...carryMessages(entries, userMessagesTokens * CHARACTERS_A_TOKEN),
    ...facts.within(factsTokens * CHARACTERS_A_TOKEN),
  };
}

/** For a branch that is left. Its checklist stays with it, and `recall` can't open its messages from another. */
export function carryBranchFacts(entries: readonly Entry[], { factsTokens }: CompactionBudget): CarriedFacts {
  const facts = carryFacts(entries, { factsTokens, userMessagesTokens: factsTokens / 4 });
  return { ...facts, userMessageIds: [], leftOutMessageIds: [], unnamedMessages: 0, checklist: undefined };
}

/** Each collection has its newest last. */
class FactCollector {
  readonly #read = new Set<string>();
  readonly #modified = new Set<string>();
  readonly #checks = new Map<string, CheckResult>();
  #filesLeftOut = false;
  #checklist: Checklist | undefined;
  #calls: ToolCall[] = [];

  add({ body }: Entry): void {
    const kind = body?.kind;
    this.#checklist = checklistOf(body) ?? this.#checklist;
    if (kind?.$case === 'compaction') this.#inherit(kind.compaction.facts);
    if (kind?.$case === 'branchSummary') this.#inherit(kind.branchSummary.facts);
    if (kind?.$case === 'assistantMessage') this.#calls = toolCallsOf(kind.assistantMessage);
    if (kind?.$case === 'scriptCalls') this.#calls.push(...kind.scriptCalls.calls);
    if (kind?.$case === 'toolResult') this.#addResult(kind.toolResult);
    for (const { path } of fileChangesOf({ kind })) {
      if (path === ALL_FILES) this.#filesLeftOut = true;
      else addAsNewest(this.#modified, shownPath(path));
    }
  }

  within(bytes: number): Omit<CarriedFacts, keyof CarriedMessages> {
    const checklist = this.#checklist && fitChecklist(this.#checklist, bytes / 3);
    let left = bytes - checklistBytes(checklist);
    const newestThatFit = <Item>(
      items: Iterable<Item>,
      room: number,
      textOf: (item: Item) => string,
    ): Item[] => {
      const floor = left - room;
      const taken: Item[] = [];
      for (const item of [...items].reverse()) {
        const size = Buffer.byteLength(textOf(item)) + 3;
        if (left - size < floor) break;
        left -= size;
        taken.push(item);
      }
      return taken.reverse();
    };
    const lastChecks = [...this.#checks.values()].slice(-MAX_CHECKS);
    const checks = newestThatFit(lastChecks, bytes / 5, ({ command, output }) => command + output);
    const modifiedFiles = newestThatFit(this.#modified, left, String);
    const onlyRead = [...this.#read].filter((path) => !this.#modified.has(path));
    const readFiles = newestThatFit(onlyRead, left, String);
    const filesLeftOut =
      this.#filesLeftOut || modifiedFiles.length + readFiles.length < this.#modified.size + onlyRead.length;
    return { checks, modifiedFiles, readFiles, filesLeftOut, checklist };
  }

  #inherit(facts: CarriedFacts | undefined): void {
    if (!facts) return;
    for (const path of facts.readFiles) addAsNewest(this.#read, path);
    for (const path of facts.modifiedFiles) addAsNewest(this.#modified, path);
    for (const check of facts.checks) this.#addCheck(check);
    this.#filesLeftOut ||= facts.filesLeftOut;
    this.#checklist = facts.checklist ?? this.#checklist;
  }

  /** Imported calls count too, hence the letter case and `file_path`. */
  #addResult({ callId, status, text, fileChanges }: ToolResult): void {
    const call = this.#calls.find(({ id }) => id === callId);
    if (!call || status === ToolStatus.DENIED || status === ToolStatus.NOT_RUN) return;
    const { path: ours, file_path: path = ours, command, background } = callInput(call.arguments);
    const name = call.name.toLowerCase();
    if (typeof path === 'string' && status !== ToolStatus.ERROR) {
      const shown = shownPath(path);
      if (name === 'read') addAsNewest(this.#read, shown);
      if ((name === 'write' || name === 'edit') && fileChanges.length === 0)
        addAsNewest(this.#modified, shown);
    }
    if (name === 'bash' && typeof command === 'string' && !background && isCheck(command)) {
      const output = text.trimEnd().slice(-CHECK_OUTPUT_CHARACTERS).toWellFormed();
      this.#addCheck({ command: oneLine(command, 200), status: statusOfCheck(command, status), output });
    }
  }

  #addCheck(check: CheckResult): void {
    this.#checks.delete(check.command);
    this.#checks.set(check.command, check);
  }
}

/** Completed items are dropped first, and then the others are shortened. No open item is left out. */
function fitChecklist(whole: Checklist, bytes: number): Checklist {
  if (checklistBytes(whole) <= bytes) return whole;
  const open = { items: whole.items.filter(isOpenItem) };
  if (checklistBytes(open) <= bytes) return open;
  const characters = Math.max(Math.floor(bytes / open.items.length) - ITEM_MARK_BYTES, MIN_ITEM_CHARACTERS);
  return { items: open.items.map((item) => ({ ...item, text: oneLine(item.text, characters) })) };
}

function checklistBytes({ items }: Checklist = { items: [] }): number {
  return items.reduce((sum, { text }) => sum + Buffer.byteLength(text) + ITEM_MARK_BYTES, 0);
}

function shownPath(path: string): string {
  return oneLine(path.replace(/^\.\//, ''), 300);
}

function addAsNewest(paths: Set<string>, path: string): void {
  paths.delete(path);
  paths.add(path);
}
