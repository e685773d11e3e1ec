import { draftKey } from '@coppice/client';
import {
  Channel,
  type Delta,
  type Entry,
  type EntryBody,
  enumName,
  type Event,
  type Holdup,
} from '@coppice/protocol';
import { problemJson } from '../failure';
import { attachmentJson, inputJson, replyJson, toolResultJson } from './messages';
import { answerJson, questionJson, runJson } from './runs';
import { entryId, selectionJson, sessionJson } from './sessions';

export function entryJson(entry: Entry): object {
  return {
    entryId: entryId(entry.id),
    parentId: entryId(entry.parentId),
    runId: entry.runId || null,
    createdAt: entry.createdAt ?? null,
    ...bodyJson(entry.body?.kind),
  };
}

function bodyJson(kind: EntryBody['kind']): object {
  switch (kind?.$case) {
    case 'userMessage': {
      const { text, attachments } = kind.userMessage;
      return { kind: 'user-message', text, attachments: attachments.map(attachmentJson) };
    }
    case 'assistantMessage':
      return { kind: 'assistant-message', ...replyJson(kind.assistantMessage) };
    case 'toolResult':
      return { kind: 'tool-result', ...toolResultJson(kind.toolResult) };
    case 'selection':
      return { kind: 'selection', ...selectionJson(kind.selection) };
    case 'answeredQuestion': {
      const { question, answer, answeredBy } = kind.answeredQuestion;
      return {
        kind: 'answered-question',
        question: question ? questionJson(question) : null,
        answer: answer ? answerJson(answer) : null,
        answeredBy,
      };
    }
    case 'runCutShort':
      return { kind: 'run-cut-short', byUser: kind.runCutShort.byUser };
    // A newer gateway may know kinds that this build doesn't.
    case undefined:
      return { kind: 'unknown' };
  }
}

export function eventJson({ cursor, change }: Event): object {
  switch (change?.$case) {
    case 'entry':
      return { type: 'entry', cursor, entry: entryJson(change.entry) };
    case 'input':
      return { type: 'input', cursor, input: inputJson(change.input) };
    case 'run':
      return { type: 'run', cursor, run: runJson(change.run) };
    case 'queuesHeld':
      return { type: 'queues-held', cursor, queuesHeld: change.queuesHeld };
    case 'session':
      return { type: 'session', cursor, session: sessionJson(change.session) };
    case undefined:
      return { type: 'unknown', cursor };
  }
}

export function deltaJson(delta: Delta): object {
  return {
    type: 'delta',
    runId: delta.runId,
    draftId: draftKey(delta),
    channel: enumName(Channel, delta.channel),
    callId: delta.callId || null,
    text: delta.text,
  };
}

export function holdupJson({ runId, problem }: Holdup): object {
  return { type: 'holdup', runId, error: problem ? problemJson(problem) : null };
}
