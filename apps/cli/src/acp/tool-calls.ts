import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type * as acp from '@agentclientprotocol/sdk';
import { type ToolCall, type ToolResult, ToolStatus } from '@coppice/protocol';
import { callSubject } from '@coppice/thread';
import { parsePatch, type StructuredPatch } from 'diff';

const KINDS = new Map<string, acp.ToolKind>([
  ['read', 'read'],
  ['git', 'read'],
  ['grep', 'search'],
  ['find', 'search'],
  ['recall', 'search'],
  ['write', 'edit'],
  ['edit', 'edit'],
  ['bash', 'execute'],
  ['job', 'execute'],
]);
const FILE_TOOLS = new Set(['read', 'write', 'edit']);

/** Editors choose an icon by it, and some approve reads unasked. */
export function kindOf(toolName: string): acp.ToolKind {
  return KINDS.get(toolName) ?? 'other';
}

export function titleOf(toolName: string, subject: string): string {
  return toolName === 'bash' && subject !== '' ? subject : `${toolName} ${subject}`.trimEnd();
}

export function describeCall(
  call: Pick<ToolCall, 'name' | 'arguments'>,
  cwd: string,
): Pick<acp.ToolCall, 'title' | 'kind' | 'rawInput' | 'locations'> {
  const rawInput = parseArguments(call.arguments);
  const path = FILE_TOOLS.has(call.name) ? rawInput?.['path'] : undefined;
  const isFile = typeof path === 'string' && !/^(blob:|~)/.test(path);
  return {
    title: titleOf(call.name, callSubject(call)),
    kind: kindOf(call.name),
    rawInput,
    locations: isFile ? [{ path: resolve(cwd, path) }] : [],
  };
}

export function describeResult(
  { status, diff, text }: ToolResult,
  cwd: string,
): Pick<acp.ToolCall, 'status' | 'content'> {
  return {
    status: status === ToolStatus.OK ? 'completed' : 'failed',
    content: diff === '' ? outputContent(text) : diffContent(diff, cwd),
  };
}

/** Editors read text as Markdown, so it goes in a fence that nothing in it can close. */
export function outputContent(output: string): acp.ToolCallContent[] {
  const text = stripVTControlCharacters(output).trimEnd().toWellFormed();
  if (text === '') return [];
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return [{ type: 'content', content: { type: 'text', text: `${fence}\n${text}\n${fence}` } }];
}

/** The old and the new text of each hunk. A diff that was cut short, or is of binary files, stays text. */
export function diffContent(diff: string, cwd: string): acp.ToolCallContent[] {
  const patch = parseDiff(diff);
  if (!patch?.newFileName || patch.hunks.length === 0) return outputContent(diff);
  const path = resolve(cwd, patch.newFileName.replace(/^b\//, ''));
  return patch.hunks.map(({ lines }) => ({
    type: 'diff',
    path,
    oldText: patch.oldFileName === '/dev/null' ? null : sideOf(lines, '-'),
    newText: sideOf(lines, '+'),
  }));
}

function sideOf(lines: readonly string[], sign: '-' | '+'): string {
  const withEnd = (line: string, index: number): string =>
    line.slice(1) + (lines[index + 1]?.startsWith('\\') ? '' : '\n');
  return lines
    .map((line, index) => (line[0] === ' ' || line[0] === sign ? withEnd(line, index) : ''))
    .join('');
}

function parseDiff(diff: string): StructuredPatch | undefined {
  if (/^\[The diff goes on/m.test(diff)) return undefined;
  try {
    return parsePatch(diff)[0];
  } catch {
    // An imported result's diff may be in any form.
    return undefined;
  }
}

function parseArguments(written: string): Record<string, unknown> | undefined {
  try {
    const parsed: unknown = JSON.parse(written);
    return typeof parsed === 'object' && parsed !== null ? (parsed as Record<string, unknown>) : undefined;
  } catch {
    // The call's result tells of that.
    return undefined;
  }
}
