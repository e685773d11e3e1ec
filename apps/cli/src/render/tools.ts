import { stripVTControlCharacters } from 'node:util';
import { type ToolCall, type ToolResult, ToolStatus } from '@coppice/protocol';
import { callSubject, oneLine } from '@coppice/thread';
import { type Line, type Style, type Styled, styled } from '../screen/screen';
import { duration, plural } from './words';

export const FOLDED_OUTPUT_LINES = 6;
export const FOLDED_DIFF_LINES = 40;
const LINE_WIDTH = 200;
const NOTABLE_DURATION_MS = 1000;

/** The model reads what these find; a person only needs to know that it looked. */
export const LOOKING_TOOLS = new Set(['read', 'grep', 'find', 'git']);

const TROUBLE: Record<ToolStatus, string> = {
  [ToolStatus.UNSPECIFIED]: '',
  [ToolStatus.OK]: '',
  [ToolStatus.ERROR]: 'failed',
  [ToolStatus.DENIED]: 'denied',
  [ToolStatus.STOPPED]: 'stopped',
  [ToolStatus.NOT_RUN]: 'not run',
  [ToolStatus.OUTCOME_UNKNOWN]: 'outcome unknown',
};

export function callLine(call: Pick<ToolCall, 'name' | 'arguments'>): Line {
  return [
    styled('cyan', '● '),
    styled('bold', oneLine(call.name, 40)),
    ` ${oneLine(callSubject(call), 100)}`.trimEnd(),
  ];
}

/** What went wrong and how long it took, where either is worth a word. */
export function verdictOf({ status, durationMs }: ToolResult): { trouble: string; verdict: string } {
  const trouble = TROUBLE[status];
  const took = durationMs >= NOTABLE_DURATION_MS ? duration(durationMs) : '';
  return { trouble, verdict: [trouble, took].filter(Boolean).join(', ') };
}

export function resultLines(result: ToolResult): Line[] {
  const { trouble, verdict } = verdictOf(result);
  const verdictLines = verdict ? [styled(trouble ? 'red' : 'dim', `  ${verdict}`)] : [];
  if (result.diff !== '') return [...diffLines(result.diff, FOLDED_DIFF_LINES), ...verdictLines];
  const output = outputLines(result.text);
  if (!trouble && LOOKING_TOOLS.has(result.toolName) && output.length > 1) {
    return [styled('dim', `  ${plural(output.length, 'line')}`), ...verdictLines];
  }
  const hidden = output.length - FOLDED_OUTPUT_LINES;
  const shown = hidden > 1 ? [`… ${plural(hidden, 'earlier line')}`, ...output.slice(hidden)] : output;
  return [...shown.map((line) => styled('dim', `  ${clipped(line)}`)), ...verdictLines];
}

/** A command's output as a terminal would have left it: no colours, and only a progress bar's last state. */
export function outputLines(text: string): string[] {
  const plain = stripVTControlCharacters(text).trimEnd();
  return plain === '' ? [] : plain.split(/\r?\n/).map((line) => line.slice(line.lastIndexOf('\r') + 1));
}

/** With no limit nothing is left out or clipped, as an approval needs. */
export function diffLines(diff: string, maxLines = Infinity): Styled[] {
  const all = diff.replace(/\r?\n$/, '').split(/\r?\n/);
  const hunks = all.slice(
    Math.max(
      all.findIndex((line) => line.startsWith('@@')),
      0,
    ),
  );
  const lines = hunks
    .slice(0, maxLines)
    .map((line) => styled(diffStyle(line), `  ${maxLines === Infinity ? line : clipped(line)}`));
  const hidden = hunks.length - lines.length;
  return hidden > 0 ? [...lines, styled('dim', `  … ${plural(hidden, 'more line')}`)] : lines;
}

function diffStyle(line: string): Style {
  if (line.startsWith('+')) return 'green';
  return line.startsWith('-') ? 'red' : 'dim';
}

function clipped(line: string): string {
  return line.length > LINE_WIDTH ? `${line.slice(0, LINE_WIDTH - 1)}…` : line;
}
