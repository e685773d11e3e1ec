import {
  type AssistantMessage,
  type EntryBody,
  enumName,
  HookDecision,
  StopReason,
  type ToolResult,
  ToolStatus,
} from '@coppice/protocol';
import { callSubject } from '../call-subject';
import { hostName } from '../hosts';
import { hookEventName } from '../hooks';
import { oneLine } from '../one-line';
import { plainStart } from '../plain-text';
import { replyText } from '../request';
import { isWaking } from '../residents';
import { toolCallsOf } from '../session-events';
import { plural, tokens } from '../words';
import { reminderText } from '../text-for-user';

const MAX_PREVIEW_CHARACTERS = 200;
/** Enough to fill a preview once signs and spaces are gone. */
const READ_CHARACTERS = 8 * MAX_PREVIEW_CHARACTERS;

/** An entry on one line. */
export function previewOf(body: EntryBody | undefined): string {
  const text = describe(body?.kind);
  // A waking's text speaks to the model.
  return oneLine(isWaking(body) ? text.replace(/^You woke/, 'Woke') : text, MAX_PREVIEW_CHARACTERS);
}

export function wasCutShort({ stopReason }: AssistantMessage): boolean {
  return stopReason === StopReason.STOPPED || stopReason === StopReason.FAILED;
}

function describe(kind: EntryBody['kind']): string {
  switch (kind?.$case) {
    case 'userMessage':
      return kind.userMessage.text.trim() || kind.userMessage.attachments.map(({ name }) => name).join(', ');
    case 'assistantMessage':
      return describeReply(kind.assistantMessage);
    case 'toolResult':
      return describeResult(kind.toolResult);
    case 'selection':
      return [kind.selection.model, kind.selection.effort].filter(Boolean).join(':');
    case 'answeredQuestion': {
      const answer = kind.answeredQuestion.answer?.kind;
      return answer?.$case === 'text' ? answer.text : answer?.$case === 'deny' ? 'Denied' : 'Approved';
    }
    case 'runCutShort':
      return kind.runCutShort.byUser ? 'Stopped' : 'Abandoned';
    case 'exclusion':
      if (kind.exclusion.replacement) return `Entry ${kind.exclusion.targetId} given other content`;
      return `Entry ${kind.exclusion.targetId} ${kind.exclusion.excluded ? 'left out' : 'taken back in'}`;
    case 'directoryChange': {
      const { to, fromHost, toHost } = kind.directoryChange;
      return `Moved to ${to}${fromHost === toHost ? '' : ` on ${hostName(toHost)}`}`;
    }
    case 'compaction':
      return plainStart(kind.compaction.summary, READ_CHARACTERS);
    case 'pruning': {
      const { tokensBefore, tokensAfter } = kind.pruning;
      return `Old tool output was pruned from the context, from about ${tokens(tokensBefore)} tokens to ${tokens(tokensAfter)}`;
    }
    case 'branchSummary':
      return plainStart(kind.branchSummary.summary, READ_CHARACTERS);
    case 'note':
      return `(${kind.note.source}) ${reminderText(kind.note) ?? kind.note.text}`;
    case 'foreignRecord':
      return `${kind.foreignRecord.format} ${kind.foreignRecord.type}`;
    case 'hookRun': {
      const { event, verdicts } = kind.hookRun;
      const said = verdicts.map(
        ({ command, decision }) => `${command} (${enumName(HookDecision, decision)})`,
      );
      return `${hookEventName(event)}: ${said.join(', ') || 'no hook matched'}`;
    }
    case 'instructions':
      return kind.instructions.files.map(({ path }) => path).join(', ');
    case 'scriptCalls':
      return kind.scriptCalls.calls.map((call) => `${call.name} ${callSubject(call)}`).join(', ');
    case 'plan':
      return plainStart(kind.plan.text, READ_CHARACTERS);
    case 'goal':
      return kind.goal.text ? `Goal${kind.goal.paused ? ' paused' : ''}: ${kind.goal.text}` : 'Goal cleared';
    case 'label':
      return `Entry ${kind.label.targetId}: ${kind.label.text || 'label cleared'}`;
    case 'leafMove': {
      const { fromId, fileChanges } = kind.leafMove;
      const files = plural(fileChanges.length, 'file');
      const from = fromId === 0 ? '' : ` from entry ${fromId}`;
      return `Came here${from}${fileChanges.length > 0 ? `, and put back ${files}` : ''}`;
    }
    case undefined:
      return '';
  }
}

function describeReply(reply: AssistantMessage): string {
  const calls = (): string[] => toolCallsOf(reply).map((call) => `${call.name} ${callSubject(call)}`);
  const said = plainStart(replyText(reply).trim(), READ_CHARACTERS) || calls().join(', ');
  return wasCutShort(reply) ? `(${enumName(StopReason, reply.stopReason)}) ${said}` : said;
}

function describeResult({ toolName, subject, status, text }: ToolResult): string {
  const trouble = status === ToolStatus.OK ? '' : `(${enumName(ToolStatus, status)}) `;
  return `${trouble}${toolName} ${subject || text}`;
}
