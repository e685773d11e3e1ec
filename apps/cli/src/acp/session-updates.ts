import type { SessionUpdate } from '@agentclientprotocol/sdk';
import { draftKey } from '@coppice/client';
import {
  type AgentProgress,
  Channel,
  type ClarificationRequest,
  type Delta,
  type Entry,
  type Run,
  type UserMessage,
} from '@coppice/protocol';
import {
  agentProgressText,
  hasEnded,
  keyedChoices,
  newHostWaitNotice,
  newOutageWait,
  newRetryWait,
  newWarnings,
  outageNotice,
  plainStart,
  presentEntry,
  type ReplyPresentation,
  type ResultPresentation,
  UNANSWERED_TITLE,
  unansweredLines,
} from '@coppice/thread';
import { describeCall, describeResult, describeToolUse, outputContent } from './tool-calls';

/** Each update replaces a call's output whole, so only its end is sent while it runs. */
const LIVE_OUTPUT_CHARACTERS = 4000;
const SUMMARY_CHARACTERS = 200;

type ChunkKind = 'user_message_chunk' | 'agent_message_chunk' | 'agent_thought_chunk';

const chunks = (sessionUpdate: ChunkKind, text: string): SessionUpdate[] =>
  text === '' ? [] : [{ sessionUpdate, content: { type: 'text', text } }];

/** A message from Coppice itself, quoted so that it isn't taken for the model's. */
export function noticeUpdate(text: string): SessionUpdate {
  const quoted = `\n\n> ${text.replaceAll('\n', '\n> ')}\n\n`;
  return { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: quoted } };
}

const emptyDraft = (key = ''): { key: string; text: string; reasoning: string; output: string } => ({
  key,
  text: '',
  reasoning: '',
  output: '',
});

/** Turns entries, deltas and the changes of a run into an editor's updates, in the order that they come. */
export class UpdateBuilder {
  #cwd: string;
  readonly #viewer: string;
  /** What has been sent of the reply, or the output, that is being written. */
  #draft = emptyDraft();
  /** The editor's ids for the last reply's open calls. A model's own are unique only within a reply. */
  readonly #calls = new Map<string, string>();
  #run: Run | undefined;

  /** `viewer` is the person at the editor, who isn't told their own name. */
  constructor(cwd: string, viewer: string) {
    this.#cwd = cwd;
    this.#viewer = viewer;
  }

  toolCallIdOf(callId: string): string | undefined {
    return this.#calls.get(callId);
  }

  delta(delta: Delta): SessionUpdate[] {
    const key = draftKey(delta);
    const updates = key === this.#draft.key ? [] : this.#dropDraft(key);
    const draft = this.#draft;
    // A watch that begins anew sends the draft from its start.
    const unseen = (sent: string): string =>
      delta.offset === 0 ? delta.text.slice(sent.length) : delta.text;
    switch (delta.channel) {
      case Channel.TEXT: {
        const text = unseen(draft.text);
        draft.text += text;
        return [...updates, ...chunks('agent_message_chunk', text)];
      }
      case Channel.REASONING: {
        const text = unseen(draft.reasoning);
        draft.reasoning += text;
        return [...updates, ...chunks('agent_thought_chunk', text)];
      }
      case Channel.TOOL_OUTPUT: {
        draft.output = (delta.offset === 0 ? delta.text : draft.output + delta.text).slice(
          -LIVE_OUTPUT_CHARACTERS,
        );
        const toolCallId = this.#calls.get(delta.callId);
        if (!toolCallId) return updates;
        return [
          ...updates,
          { sessionUpdate: 'tool_call_update', toolCallId, content: outputContent(draft.output) },
        ];
      }
      case Channel.UNSPECIFIED:
        return updates;
    }
  }

  agentProgress(progress: AgentProgress): SessionUpdate[] {
    const agent = this.#run?.agents.find(({ sessionId }) => sessionId === progress.sessionId);
    const toolCallId = agent && this.#calls.get(agent.callId);
    if (!toolCallId) return [];
    return [
      { sessionUpdate: 'tool_call_update', toolCallId, content: outputContent(agentProgressText(progress)) },
    ];
  }

  entry(entry: Entry): SessionUpdate[] {
    const shown = presentEntry(entry);
    const kind = entry.body?.kind;
    if (kind?.$case === 'directoryChange') this.#cwd = kind.directoryChange.to;
    switch (shown.type) {
      case 'prompt':
        return userChunks(shown, this.#otherPerson(entry.body?.author));
      case 'reply':
        return this.#reply(entry.id, shown);
      case 'result':
        return [this.#result(entry.id, shown)];
      case 'summary':
        return [
          noticeUpdate(
            shown.isCompaction
              ? shown.title
              : `${shown.title}: ${plainStart(shown.summary, SUMMARY_CHARACTERS)}`,
          ),
        ];
      case 'note':
        return [
          noticeUpdate(this.#otherPerson(shown.author) ? `${shown.preview} ${shown.remark}` : shown.preview),
        ];
      case 'notice':
        return [noticeUpdate(shown.text)];
      case 'move':
        return [noticeUpdate('The session has moved to another branch. Open it again to see that one.')];
      case 'answer':
        // The user's own shows in its call's result.
        return kind?.$case === 'answeredQuestion' && this.#otherPerson(kind.answeredQuestion.answeredBy)
          ? [noticeUpdate(shown.verdict)]
          : [];
      // A plan is in its reply. The editor shows the settings and a stop itself.
      case 'plan':
      case 'settings':
      case 'stop':
      case 'hidden':
        return [];
    }
  }

  run(run: Run): SessionUpdate[] {
    const before = this.#run?.id === run.id ? this.#run : undefined;
    this.#run = run;
    const { question, runningCallId } = run;
    const retry = newRetryWait(run, before);
    const updates = retry || hasEnded(run) ? this.#dropDraft() : [];
    const hostWait = newHostWaitNotice(run, before);
    if (hostWait) updates.push(noticeUpdate(hostWait));
    const outage = newOutageWait(run, before);
    if (outage) updates.push(noticeUpdate(outageNotice(outage)));
    else if (retry)
      updates.push(noticeUpdate(`Retry ${retry.attempt} of ${retry.maxAttempts}: ${retry.cause?.message}`));
    updates.push(...newWarnings(run, before).map(noticeUpdate));
    if (hasEnded(run) && run.unanswered.length > 0)
      updates.push(noticeUpdate([UNANSWERED_TITLE, ...unansweredLines(run)].join('\n- ')));
    if (question?.kind?.$case === 'clarification' && question.id !== before?.question?.id)
      updates.push(...chunks('agent_message_chunk', questionText(question.kind.clarification)));

    const begun = runningCallId === before?.runningCallId ? [] : [runningCallId];
    for (const callId of [...begun, ...run.agents.map((agent) => agent.callId)]) {
      const toolCallId = this.#calls.get(callId);
      if (toolCallId) updates.push({ sessionUpdate: 'tool_call_update', toolCallId, status: 'in_progress' });
    }
    return updates;
  }

  #otherPerson(person = ''): string {
    return person === this.#viewer ? '' : person;
  }

  /** Deltas may be lost, so the committed reply decides what is shown. */
  #reply(entryId: number, { text, reasoning, calls, scriptId }: ReplyPresentation): SessionUpdate[] {
    const updates = text.startsWith(this.#draft.text) ? [] : this.#dropDraft();
    updates.push(
      ...chunks('agent_thought_chunk', reasoning.slice(this.#draft.reasoning.length)),
      ...chunks('agent_message_chunk', text.slice(this.#draft.text.length)),
    );
    this.#draft = emptyDraft();
    if (!scriptId) this.#calls.clear();
    for (const [index, call] of calls.entries()) {
      const toolCallId = `${entryId}.${index}`;
      this.#calls.set(call.id, toolCallId);
      const described = describeCall(call, this.#cwd);
      updates.push({
        sessionUpdate: 'tool_call',
        toolCallId,
        status: 'pending',
        ...described,
        // The protocol has no calls within calls.
        ...(scriptId && { title: `Script: ${described.title}` }),
      });
    }
    return updates;
  }

  #result(entryId: number, result: ResultPresentation): SessionUpdate {
    const toolCallId = this.#calls.get(result.callId);
    this.#calls.delete(result.callId);
    const ending = describeResult(result, this.#cwd);
    if (toolCallId) return { sessionUpdate: 'tool_call_update', toolCallId, ...ending };
    const call = describeToolUse(result.call);
    return { sessionUpdate: 'tool_call', toolCallId: String(entryId), ...call, ...ending };
  }

  /** An editor can't remove text that it was sent, so it is told that the draft was dropped. */
  #dropDraft(nextKey?: string): SessionUpdate[] {
    const wasShown = this.#draft.text !== '';
    this.#draft = emptyDraft(nextKey);
    return wasShown ? [noticeUpdate('The unfinished reply above was given up.')] : [];
  }
}

function questionText({ question, choices }: ClarificationRequest): string {
  return [question, ...keyedChoices(choices).map(({ key, text }) => `(${key}) ${text}`)].join('\n\n');
}

function userChunks({ text, attachments }: UserMessage, author: string): SessionUpdate[] {
  const lines = [author && `[From ${author}]`, text, ...attachments.map(({ name }) => `[Attached: ${name}]`)];
  return chunks('user_message_chunk', lines.filter(Boolean).join('\n'));
}
