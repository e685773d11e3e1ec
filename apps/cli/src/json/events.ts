import { draftKey } from '@coppice/client';
import {
  type AgentProgress,
  type CarriedFacts,
  Channel,
  type Delta,
  type Entry,
  type EntryBody,
  enumName,
  type Event,
  type Holdup,
} from '@coppice/protocol';
import { problemJson } from '../failure';
import { hostName, isWaking, kindName } from '@coppice/thread';
import { fileChangeJson } from './changes';
import {
  attachmentJson,
  checklistJson,
  hookRunJson,
  inputJson,
  replyJson,
  toolCallJson,
  toolResultJson,
} from './messages';
import { answerJson, questionJson, runJson } from './runs';
import { entryId, goalJson, selectionJson, sessionJson } from './sessions';

export function entryJson(entry: Entry): object {
  return {
    entryId: entryId(entry.id),
    parentId: entryId(entry.parentId),
    runId: entry.runId || null,
    createdAt: entry.createdAt ?? null,
    kind: kindName(entry.body),
    author: entry.body?.author ?? null,
    ...(isWaking(entry.body) && { waking: true }),
    ...bodyJson(entry.body?.kind),
  };
}

function bodyJson(kind: EntryBody['kind']): object {
  switch (kind?.$case) {
    case 'userMessage': {
      const { text, attachments } = kind.userMessage;
      return { text, attachments: attachments.map(attachmentJson) };
    }
    case 'assistantMessage':
      return replyJson(kind.assistantMessage);
    case 'toolResult':
      return toolResultJson(kind.toolResult);
    case 'selection':
      return selectionJson(kind.selection);
    case 'answeredQuestion': {
      const { question, answer, answeredBy } = kind.answeredQuestion;
      return {
        question: question ? questionJson(question) : null,
        answer: answer ? answerJson(answer) : null,
        answeredBy: answeredBy || null,
      };
    }
    case 'runCutShort':
      return { byUser: kind.runCutShort.byUser };
    case 'exclusion':
      return { targetId: entryId(kind.exclusion.targetId), excluded: kind.exclusion.excluded };
    case 'directoryChange': {
      const { from, to, fromHost, toHost } = kind.directoryChange;
      return { from, to, fromHost: hostName(fromHost), toHost: hostName(toHost) };
    }
    case 'compaction': {
      const { summary, facts, firstKeptId, tokensBefore } = kind.compaction;
      return { summary, facts: factsJson(facts), firstKeptId: entryId(firstKeptId), tokensBefore };
    }
    case 'pruning': {
      const { firstKeptId, tokensBefore, tokensAfter } = kind.pruning;
      return { firstKeptId: entryId(firstKeptId), tokensBefore, tokensAfter };
    }
    case 'branchSummary': {
      const { summary, facts, fromId } = kind.branchSummary;
      return { summary, facts: factsJson(facts), fromId: entryId(fromId) };
    }
    case 'note': {
      const { source, text, attachments, outsideContext, fileChanges } = kind.note;
      return {
        source,
        text,
        attachments: attachments.map(attachmentJson),
        outsideContext,
        ...(fileChanges.length > 0 && { fileChanges: fileChanges.map(fileChangeJson) }),
      };
    }
    case 'foreignRecord':
      return { format: kind.foreignRecord.format, type: kind.foreignRecord.type };
    case 'hookRun':
      return hookRunJson(kind.hookRun);
    case 'instructions':
      return {
        files: kind.instructions.files.map(({ path, folder, text, sameAs, warning }) => ({
          path,
          folder,
          text,
          sameAs: sameAs || null,
          warning: warning || null,
        })),
      };
    case 'scriptCalls':
      return { scriptId: kind.scriptCalls.scriptId, toolCalls: kind.scriptCalls.calls.map(toolCallJson) };
    case 'plan':
      return { text: kind.plan.text };
    case 'goal':
      return { goal: goalJson(kind.goal) };
    case 'label':
      return { targetId: entryId(kind.label.targetId), label: kind.label.text || null };
    case 'leafMove':
      return { fromId: entryId(kind.leafMove.fromId) };
    // A newer gateway may know kinds that this build doesn't.
    case undefined:
      return {};
  }
}

function factsJson(facts: CarriedFacts | undefined): object | null {
  return facts ? { ...facts, checklist: facts.checklist && checklistJson(facts.checklist) } : null;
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

export function agentProgressJson({ sessionId, title, steps, toolName, subject }: AgentProgress): object {
  const call = toolName ? { toolName, subject } : null;
  return { type: 'agent-progress', agentSessionId: sessionId, title, steps, call };
}
