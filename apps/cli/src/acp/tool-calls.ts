import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type * as acp from '@agentclientprotocol/sdk';
import type { ToolCall } from '@coppice/protocol';
import {
  type CallPresentation,
  parseBoundedJson,
  presentCall,
  type ResultPresentation,
  type ToolKind,
} from '@coppice/thread';
import { parsePatch, type StructuredPatch } from 'diff';

/** Editors choose an icon by it, and some approve reads unasked. */
const EDITOR_KINDS: Record<ToolKind, acp.ToolKind> = {
  read: 'read',
  inspect: 'read',
  search: 'search',
  recall: 'search',
  edit: 'edit',
  command: 'execute',
  process: 'execute',
  fetch: 'fetch',
  other: 'other',
};

export function describeToolUse({ title, kind }: CallPresentation): Pick<acp.ToolCall, 'title' | 'kind'> {
  return { title, kind: EDITOR_KINDS[kind] };
}

export function describeCall(
  call: Pick<ToolCall, 'name' | 'arguments'>,
  cwd: string,
): Pick<acp.ToolCall, 'title' | 'kind' | 'rawInput' | 'locations'> {
  const rawInput = parseArguments(call.arguments);
  const shown = presentCall(call);
  const path = shown.kind === 'read' || shown.kind === 'edit' ? rawInput?.['path'] : undefined;
  const isFile = typeof path === 'string' && !/^(blob:|~)/.test(path);
  return {
    ...describeToolUse(shown),
    rawInput,
    locations: isFile ? [{ path: resolve(cwd, path) }] : [],
  };
}

export function describeResult(
  { failure, place, diff, output, changedFiles }: ResultPresentation,
  cwd: string,
): Pick<acp.ToolCall, 'status' | 'content'> {
  const remarks = [place && `[It ran ${place}.]`, changedFiles && `[${changedFiles}]`].filter(Boolean);
  return {
    status: failure ? 'failed' : 'completed',
    content: diff === '' ? outputContent([output.trimEnd(), ...remarks].join('\n')) : diffContent(diff, cwd),
  };
}

export function outputContent(output: string): acp.ToolCallContent[] {
  const text = fenced(output);
  return text === '' ? [] : [{ type: 'content', content: { type: 'text', text } }];
}

/** Editors read text as Markdown, so it goes in a fence that nothing in it can close. */
export function fenced(output: string, language = ''): string {
  const text = stripVTControlCharacters(output).trimEnd().toWellFormed();
  if (text === '') return '';
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

/** The old and the new text of each hunk. A diff that was cut short, or is of binary files, stays text. */
export function diffContent(diff: string, cwd: string): acp.ToolCallContent[] {
  const patch = firstPatchOf(diff);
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

function firstPatchOf(diff: string): StructuredPatch | undefined {
  if (/^\[The diff goes on/m.test(diff)) return undefined;
  try {
    return parsePatch(diff)[0];
  } catch {
    // An imported result's diff may be in any form.
    return undefined;
  }
}

function parseArguments(written: string): Record<string, unknown> | undefined {
  const parsed = parseBoundedJson(written);
  return typeof parsed === 'object' && parsed !== null ? (parsed as Record<string, unknown>) : undefined;
}
