import {
  type AnsweredQuestion,
  ApprovalScope,
  type AssistantMessage,
  type Attachment,
  type CarriedFacts,
  type Entry,
  type Note,
  StopReason,
  type ToolCall,
  type ToolResult,
  ToolStatus,
  type UserMessage,
} from '@coppice/protocol';
import { JOB_SOURCE, OUTSIDE_SANDBOX } from './background-jobs';
import { parseBoundedJson } from './bounded-json';
import { callSubject } from './call-subject';
import { changedFilesText } from './change-words';
import { checklistItemText, checklistProgress } from './checklist';
import { hookTextForUser } from './hooks';
import { instructionsForUser } from './instructions';
import { oneLine } from './one-line';
import { type SessionCreator, shownPerson } from './people';
import { replyText } from './request/reply-text';
import { isWaking } from './residents';
import { toolCallsOf } from './session-events';
import { selectionText } from './session-words';
import { reminderText, resultTextForUser } from './text-for-user';
import { type ToolKind, toolKindOf } from './tool-kinds';
import { previewOf } from './tree/preview';
import { duration, tokens } from './words';
import { CHECK_NOTE_SOURCE } from './worktrees';

const NOTABLE_DURATION_MS = 1000;
const MAX_COMMAND_CHARACTERS = 1000;
const PREVIEW_CHARACTERS = 200;

/** The source of a note that holds a `!` command and its output. */
export const SHELL_SOURCE = 'shell';

/** What a person is shown of an entry, and in which words. Each client draws it in its own medium. */
export type EntryPresentation =
  | PromptPresentation
  | ReplyPresentation
  | ResultPresentation
  | AnswerPresentation
  | SummaryPresentation
  | NotePresentation
  /** Its text is in the reply before it too. */
  | { readonly type: 'plan'; readonly title: string; readonly text: string }
  /** A client that always shows the current settings may leave this out. */
  | { readonly type: 'settings'; readonly text: string }
  /** The run ended early. */
  | { readonly type: 'stop'; readonly text: string }
  /** The leaf moved, so the entries that follow are on another branch. */
  | { readonly type: 'move'; readonly text: string }
  /** With `callId`, it is about that call of the latest reply. */
  | { readonly type: 'notice'; readonly text: string; readonly callId?: string }
  | { readonly type: 'hidden' };

export interface PromptPresentation extends UserMessage {
  readonly type: 'prompt';
  /** Who wrote it, or empty: see `shownPerson`. */
  readonly author: string;
}

export interface ReplyPresentation {
  readonly type: 'reply';
  /** Markdown. */
  readonly text: string;
  readonly reasoning: string;
  readonly calls: readonly ToolCall[];
  /** Set if a script makes the calls: the id of the script's own call, which stays open meanwhile. */
  readonly scriptId?: string;
  /** Why it is unfinished, if it is. After `limit`, the next reply continues its text. */
  readonly ending: { readonly cause: 'limit' | 'stop' | 'error'; readonly text: string } | undefined;
}

export interface CallPresentation {
  readonly name: string;
  readonly kind: ToolKind;
  /** One line, such as a command or a path. */
  readonly subject: string;
  /** The name and the subject, for a place that has only one label. A command stands alone. */
  readonly title: string;
  /** The source of a script, for a client that has room for more than the subject. */
  readonly script?: string;
}

export interface ResultPresentation extends Pick<
  ToolResult,
  'callId' | 'diff' | 'images' | 'fullOutput' | 'agentSessionId' | 'checklist'
> {
  readonly type: 'result';
  readonly call: CallPresentation;
  /** A word or two, such as `denied`. Empty if the call succeeded. */
  readonly failure: string;
  /** Empty if it was too short to mention. */
  readonly duration: string;
  /** `outside the sandbox` for a command that was let out of it, and otherwise empty. */
  readonly place: string;
  /** As in `changed a, b`, for a call whose diff doesn't show that. Otherwise empty. */
  readonly changedFiles: string;
  /** Set if a script made the call: the id of the script's own call. */
  readonly scriptId?: string;
  /** Shown if there is no diff. It is without the advice that only the model can follow. */
  readonly output: string;
  /** The output is what the model looked up, so a person needs only its size until they ask for more. */
  readonly isLookup: boolean;
  /** The file whose content the output is, or empty. */
  readonly outputPath: string;
}

export interface AnswerPresentation {
  readonly type: 'answer';
  /** The call that asked. */
  readonly callId: string;
  readonly isApproval: boolean;
  /** As in `Denied by owner`. */
  readonly verdict: string;
  /** The reason or the answer that they wrote, which the call's result has too. */
  readonly comment: string;
}

export interface SummaryPresentation {
  readonly type: 'summary';
  /** Otherwise it is of a branch that was left. */
  readonly isCompaction: boolean;
  readonly title: string;
  /** Markdown. `summaryText` adds the facts to it. */
  readonly summary: string;
  readonly facts: CarriedFacts | undefined;
  /** The first entry that the model still reads whole; 0 for none. */
  readonly keptId: number;
}

export interface NotePresentation {
  readonly type: 'note';
  readonly title: string;
  /** The title is a shell command, and the text its output. */
  readonly isCommand: boolean;
  /** The title and the start of the text, for a client that gives a note one line. */
  readonly preview: string;
  /** Who added it, or empty. `remark` says so too. */
  readonly author: string;
  /** Follows the title, as in `(by ann)`. Usually empty. */
  readonly remark: string;
  readonly text: string;
  readonly attachments: readonly Attachment[];
}

const REPLY_ENDINGS: Partial<Record<StopReason, ReplyPresentation['ending']>> = {
  [StopReason.LENGTH]: { cause: 'limit', text: "The reply was cut at the model's output limit." },
  [StopReason.STOPPED]: { cause: 'stop', text: 'Stopped.' },
  [StopReason.FAILED]: { cause: 'error', text: 'The reply was cut short by an error.' },
};

const FAILURES: Record<ToolStatus, string> = {
  [ToolStatus.UNSPECIFIED]: '',
  [ToolStatus.OK]: '',
  [ToolStatus.ERROR]: 'failed',
  [ToolStatus.DENIED]: 'denied',
  [ToolStatus.STOPPED]: 'stopped',
  [ToolStatus.NOT_RUN]: 'not run',
  [ToolStatus.OUTCOME_UNKNOWN]: 'outcome unknown',
};

const APPROVALS: Record<ApprovalScope, string> = {
  [ApprovalScope.UNSPECIFIED]: 'Approved',
  [ApprovalScope.ONCE]: 'Approved',
  [ApprovalScope.SESSION]: 'Approved for the session',
  [ApprovalScope.ALWAYS]: 'Always approved',
};

/** Their notes are a sentence that is written for the user. */
const NOTICE_SOURCES: readonly string[] = [JOB_SOURCE, 'worktree'];

const NOTE_TITLES = new Map([
  ['rewind', 'The agent is told of the rewind:'],
  ['move', 'The agent is told of the move:'],
  ['review', 'The agent is given the review:'],
]);

const LOOKUP_KINDS: readonly ToolKind[] = ['read', 'inspect', 'search', 'fetch'];

/**
 * `previous` is the entry that was shown just before, so that a stop isn't told twice. With `session`, the owner is
 * named in someone else's.
 */
export function presentEntry({ body }: Entry, previous?: Entry, session?: SessionCreator): EntryPresentation {
  const kind = body?.kind;
  const author = shownPerson(body?.author, session);
  const signed = (text: string): string => (author ? `${text} (by ${author})` : text);
  switch (kind?.$case) {
    case 'userMessage':
      return isWaking(body)
        ? { type: 'notice', text: previewOf(body) }
        : { type: 'prompt', ...kind.userMessage, author };
    case 'assistantMessage':
      return presentReply(kind.assistantMessage);
    case 'toolResult':
      return presentResult(kind.toolResult);
    case 'answeredQuestion':
      return presentAnswer(kind.answeredQuestion);
    case 'compaction': {
      const { summary, facts, firstKeptId, tokensBefore, tokensAfter } = kind.compaction;
      const isMeasured = tokensBefore > 0 && tokensAfter > 0;
      const sizes = isMeasured ? `, from about ${tokens(tokensBefore)} tokens to ${tokens(tokensAfter)}` : '';
      return {
        type: 'summary',
        isCompaction: true,
        title: `The context was compacted${sizes}.`,
        summary,
        facts,
        keptId: firstKeptId,
      };
    }
    case 'branchSummary': {
      const { summary, facts } = kind.branchSummary;
      return {
        type: 'summary',
        isCompaction: false,
        title: 'Summary of the branch that was left',
        summary,
        facts,
        keptId: 0,
      };
    }
    case 'note': {
      const { source, text, fileChanges } = kind.note;
      const reminder = author ? undefined : reminderText(kind.note);
      if (reminder) return { type: 'notice', text: reminder };
      if (!NOTICE_SOURCES.includes(source)) return presentNote(kind.note, author);
      const files = changedFilesText(fileChanges);
      return { type: 'notice', text: signed(files ? `${text} (${files})` : text) };
    }
    case 'hookRun': {
      const text = hookTextForUser(kind.hookRun);
      const { callId } = kind.hookRun;
      return text ? { type: 'notice', text, ...(callId && { callId }) } : { type: 'hidden' };
    }
    case 'instructions': {
      const text = instructionsForUser(kind.instructions);
      return text ? { type: 'notice', text } : { type: 'hidden' };
    }
    case 'scriptCalls':
      return { type: 'reply', text: '', reasoning: '', ...kind.scriptCalls, ending: undefined };
    case 'plan':
      return { type: 'plan', title: 'A plan was proposed.', text: kind.plan.text };
    case 'selection':
      return { type: 'settings', text: selectionText(kind.selection) };
    case 'runCutShort':
      return kind.runCutShort.byUser && isStoppedReply(previous)
        ? { type: 'hidden' }
        : { type: 'stop', text: `${previewOf(body)}.` };
    case 'leafMove':
      return { type: 'move', text: `${previewOf(body)}.` };
    case 'goal':
      return { type: 'notice', text: previewOf(body) };
    case 'exclusion':
    case 'pruning':
    case 'directoryChange':
    case 'label':
      return { type: 'notice', text: signed(`${previewOf(body)}.`) };
    case 'foreignRecord':
    case undefined:
      return { type: 'hidden' };
  }
}

export function presentCall(call: Pick<ToolCall, 'name' | 'arguments'>): CallPresentation {
  const shown = presentToolUse(call.name, callSubject(call));
  const values = call.name === 'code' ? parseBoundedJson(call.arguments) : undefined;
  const script = typeof values === 'object' && values !== null && 'script' in values && values.script;
  return typeof script === 'string' ? { ...shown, script } : shown;
}

/** For a view of the context, where results and notes stand in the words that the model reads. */
export function presentContextEntry(entry: Entry, session?: SessionCreator): EntryPresentation {
  const kind = entry.body?.kind;
  if (kind?.$case === 'toolResult')
    return { ...presentResult(kind.toolResult), output: kind.toolResult.text };
  if (kind?.$case === 'note' && reminderText(kind.note)) return presentNote(kind.note);
  return presentEntry(entry, undefined, session);
}

/** For a result or an approval, which has the subject of its call but not the arguments. */
export function presentToolUse(name: string, subject: string): CallPresentation {
  const kind = toolKindOf(name);
  const title = kind === 'command' && subject !== '' ? subject : `${name} ${subject}`.trimEnd();
  return { name, kind, subject, title };
}

export function presentNote(
  { source, text: whole, attachments, outsideContext }: Note,
  author = '',
): NotePresentation {
  const isCommand = source === SHELL_SOURCE;
  const [firstLine = ''] = whole.split('\n', 1);
  const hasOwnTitle = isCommand || source === CHECK_NOTE_SOURCE;
  const title = hasOwnTitle
    ? firstLine.slice(0, MAX_COMMAND_CHARACTERS)
    : (NOTE_TITLES.get(source) ?? `Context (${source}):`);
  const text = hasOwnTitle ? whole.slice(firstLine.length + 1) : whole;
  // Without a separator, a command's output would read as more arguments.
  const preview = [title, text]
    .map((part) => oneLine(part, PREVIEW_CHARACTERS))
    .filter(Boolean)
    .join(isCommand ? ' · ' : ' ');
  const remarks = [
    author && `by ${author}`,
    outsideContext && source !== CHECK_NOTE_SOURCE && 'not for the model',
  ].filter(Boolean);
  return {
    type: 'note',
    title,
    isCommand,
    preview,
    author,
    remark: remarks.length > 0 ? `(${remarks.join(', ')})` : '',
    text,
    attachments,
  };
}

function presentReply(reply: AssistantMessage): ReplyPresentation {
  return {
    type: 'reply',
    text: replyText(reply),
    reasoning: reply.parts.map(({ part }) => (part?.$case === 'reasoning' ? part.reasoning : '')).join(''),
    calls: toolCallsOf(reply),
    ending: REPLY_ENDINGS[reply.stopReason],
  };
}

function presentResult(result: ToolResult): ResultPresentation {
  const { callId, diff, images, fullOutput, agentSessionId, checklist, durationMs } = result;
  const call = presentToolUse(result.toolName, checklist ? checklistProgress(checklist) : result.subject);
  const failure = FAILURES[result.status];
  return {
    type: 'result',
    callId,
    call,
    failure,
    duration: durationMs >= NOTABLE_DURATION_MS ? duration(durationMs) : '',
    place: result.outsideSandbox ? OUTSIDE_SANDBOX : '',
    diff,
    changedFiles: diff === '' ? changedFilesText(result.fileChanges) : '',
    output: checklist ? checklist.items.map(checklistItemText).join('\n') : resultTextForUser(result),
    ...(result.scriptId && { scriptId: result.scriptId }),
    isLookup: !failure && LOOKUP_KINDS.includes(call.kind),
    outputPath: call.kind === 'read' ? call.subject : '',
    images,
    fullOutput,
    agentSessionId,
    checklist,
  };
}

function presentAnswer({ question, answer, answeredBy }: AnsweredQuestion): AnswerPresentation {
  const kind = answer?.kind;
  const [verb, comment] =
    kind?.$case === 'approve'
      ? [APPROVALS[kind.approve], '']
      : kind?.$case === 'deny'
        ? ['Denied', kind.deny]
        : ['Answered', kind?.text ?? ''];
  const unattended = `${kind?.$case === 'deny' ? 'Denied' : 'Left to the model'}, since the run is unattended`;
  return {
    type: 'answer',
    callId: question?.callId ?? '',
    isApproval: question?.kind?.$case === 'approval',
    verdict: answeredBy ? `${verb} by ${answeredBy}` : unattended,
    // Coppice's own answer is the call's result, and isn't shown twice.
    comment: answeredBy ? comment : '',
  };
}

function isStoppedReply(entry: Entry | undefined): boolean {
  const kind = entry?.body?.kind;
  return kind?.$case === 'assistantMessage' && kind.assistantMessage.stopReason === StopReason.STOPPED;
}
